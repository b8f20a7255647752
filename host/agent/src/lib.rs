//! Runs a model in a loop with a Toolbay host's tools.
//!
//! ```no_run
//! use toolbay::Host;
//! use toolbay_agent::{Agent, Conversation, Outcome, Provider};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let agent = Agent::new(Provider::from_env("ollama:qwen3", None)?, Host::builder().root(".").build()?);
//! let mut conversation = Conversation::new();
//! let mut outcome = agent.run(&mut conversation, "Which files are here?")?;
//! while let Outcome::Paused = outcome {
//!     for call in conversation.waiting() {
//!         call.refuse("Not now.");
//!     }
//!     outcome = agent.resume(&mut conversation)?;
//! }
//! println!("{}", outcome.text());
//! # Ok(())
//! # }
//! ```
//!
//! A *turn* lasts from a prompt to its answer. Each *loop* of a turn is one request to the model, and the
//! tool calls in its reply. A *run* works on a turn until the turn ends, pauses or fails.
//!
//! | Module | Holds |
//! |---|---|
//! | `agent` | the agent's options and entry points |
//! | `turn` | the loop |
//! | `conversation` | the transcript, and the state that a paused run resumes from |
//! | `open_call` | a tool call whose result is not in the transcript yet |
//! | `model` | the trait that a model implements |
//! | `provider` | that trait for OpenAI, Anthropic, Gemini, Ollama and compatible servers |
//! | `error` | why a run ended without an answer |

mod agent;
mod conversation;
mod error;
mod model;
mod open_call;
mod provider;
mod turn;

pub use self::agent::{Agent, AgentEvent, Outcome};
pub use self::conversation::Conversation;
pub use self::error::Error;
pub use self::model::{Message, Model, ModelEvent, Reply, Request, Stop, ToolAnswer, ToolCall, Usage};
pub use self::open_call::{Need, OpenCall};
pub use self::provider::Provider;
