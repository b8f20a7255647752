//! What the user has agreed to run in a root.
//!
//! Others can change the files that a repository tracks. So a record outside the root says what was agreed to, and a
//! change to such a file that adds rights waits for `toolbay trust`. A toolkit that may write `.git` can stage any file,
//! so a root that has had such a grant is *exposed*: all of its files count as tracked.
//!
//! | Module | Does |
//! |---|---|
//! | `roots`, `trusted` | `Root::find`, `Root::init` and `Root::trust`; the roots that have had one of the last two |
//! | `repositories` | which roots become exposed |
//! | `tracked` | which files a repository tracks |
//! | `rights` | what the settings and the lock file give each toolkit, and what one state adds to another |
//! | `record`, `choices` | a root's one record, and each way in which it accepts a change |
//! | `changes` | how the tools of a mounted server differ from those in the record |
//! | `stored`, `version_0_1` | the record's file; what the first release kept in others |
//! | `gate` | holds back, in a host, what is not accepted |
//! | `overview` | describes a root or a plugin to the person who is to accept it |

mod changes;
mod choices;
mod gate;
mod overview;
mod record;
mod repositories;
mod rights;
mod roots;
mod stored;
mod tracked;
mod trusted;
mod version_0_1;

pub use self::changes::{DefinitionChange, accept_changes};
pub use self::choices::{Choices, chosen_isolation, key_of_toolkit};
pub use self::gate::{Build, Gate, WAITS, can_others_change};
pub use self::overview::{Overview, PluginRights, grants_of_toolkit, overview, rights_of_plugin, waiting_for_trust};
pub use self::record::{
    AcceptedTools, accept_build, accept_lack_of_broker, accept_plugin, accept_tools, accepted_tools, choose_isolation,
    forget_tools, is_exposed, tell_hosts,
};
pub use self::repositories::mark_exposed_if_git_is_granted;
pub use self::stored::record_file;
pub use self::tracked::would_be_staged;
pub use self::trusted::{trusted_paths, trusted_roots};
