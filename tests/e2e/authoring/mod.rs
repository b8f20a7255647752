//! Writing a plugin: the ABI, the SDK and the commands for authors.

mod abi;
mod bridging;
mod checking;
mod examples;
mod new_projects;
mod sdk;
mod with_libraries;
