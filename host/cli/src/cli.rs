//! The commands and their flags.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum, value_parser};
use toolbay::Dialect;

/// Loads tools for AI agents from native plugins.
#[derive(Parser)]
#[command(name = "toolbay", version)]
pub struct Cli {
    #[command(flatten)]
    pub place: Place,
    /// Log more: -v for each load and call, -vv for detail. TOOLBAY_LOG takes a filter instead
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
    /// The form of the log on standard error
    #[arg(long, global = true, env = "TOOLBAY_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    pub log_format: LogFormat,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args)]
pub struct Place {
    /// The folder that tools work in [default: TOOLBAY_ROOT, else the nearest trusted one with .toolbay/, else Toolbay's own]
    #[arg(long, global = true, value_name = "DIR")]
    pub root: Option<PathBuf>,
    /// Also load the plugins in this folder; can be repeated
    #[arg(long, global = true, value_name = "DIR")]
    pub plugins: Vec<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Subcommand)]
pub enum Command {
    /// List the tools, or describe one
    List {
        /// The tool to describe
        tool: Option<String>,
        /// Print a JSON array of definitions in this dialect
        #[arg(long, value_parser = dialects())]
        format: Option<Dialect>,
    },
    /// Call a tool and print its result
    Call(CallArgs),
    /// Show the state of every plugin; exit 1 if one failed
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Make this folder, or --root, a root with a commented settings file
    Init,
    /// Allow this root's plugins to run
    Trust,
    /// Serve the tools over MCP, and follow changes to plugins and settings
    Serve(ServeArgs),
    /// Print an MCP client's settings for this root
    Connect {
        /// The client
        client: Client,
    },
    /// Have a model do a task with the tools
    Run {
        /// The task, or `-` to read it from standard input
        prompt: String,
        #[command(flatten)]
        agent: AgentArgs,
    },
    /// Talk with a model that has the tools
    Chat(AgentArgs),
    /// Print a completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct CallArgs {
    /// The tool's name
    pub tool: String,
    /// A JSON object, `-` to read one from standard input, or key=value pairs
    pub arguments: Vec<String>,
    /// Print the result in MCP's shape, errors too
    #[arg(long)]
    pub json: bool,
    /// Prefer the tool's async twin
    #[arg(long = "async")]
    pub prefer_async: bool,
    /// Confirm the call without being asked
    #[arg(short, long)]
    pub yes: bool,
}

#[derive(Args)]
pub struct ServeArgs {
    /// Serve Streamable HTTP at /mcp instead of stdio: PORT for loopback, or HOST:PORT
    #[arg(long, value_name = "ADDR")]
    pub http: Option<String>,
    /// Offer only two tools: one that finds the others, and one that calls them
    #[arg(long)]
    pub search: bool,
}

/// Each but the last two can be set under `[agent]` instead.
#[derive(Args)]
pub struct AgentArgs {
    /// The provider is openai, anthropic, gemini or ollama
    #[arg(long, value_name = "PROVIDER:NAME")]
    pub model: Option<String>,
    /// A server that speaks that provider's format
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// The system prompt
    #[arg(long, value_name = "TEXT")]
    pub system: Option<String>,
    /// The sampling temperature
    #[arg(long, value_name = "NUMBER")]
    pub temperature: Option<f64>,
    /// The most tokens in one reply
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub max_tokens: Option<u64>,
    /// The most requests to the model for one prompt [default: 5]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub max_loops: Option<u64>,
    /// The most tool calls for one prompt [default: 50]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub max_tool_calls: Option<u64>,
    /// Run destructive tools, and those that need confirmation, without asking
    #[arg(short, long)]
    pub yes: bool,
    /// Print the transcript as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Client {
    #[value(alias = "claude")]
    ClaudeDesktop,
    ClaudeCode,
    Cursor,
    #[value(alias = "vs-code")]
    Vscode,
}

fn dialects() -> impl TypedValueParser<Value = Dialect> {
    let named =
        |name: String| Dialect::ALL.iter().copied().find(|dialect| dialect.name() == name).ok_or("unknown format");
    PossibleValuesParser::new(Dialect::ALL.iter().map(|dialect| dialect.name())).try_map(named)
}
