//! The commands and their flags.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PathBufValueParser, PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum, value_parser};
use toolbay::{Dialect, Isolation};
use toolbay_store::clients::{CLIENTS, Client};

/// Loads tools for AI agents from native plugins.
#[derive(Parser)]
#[command(name = "toolbay", version)]
pub struct Cli {
    #[command(flatten)]
    pub host_args: HostArgs,
    /// Log more: -v for each load and call, -vv for detail. TOOLBAY_LOG takes a filter instead
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
    /// The form of the log on standard error
    #[arg(long, global = true, env = "TOOLBAY_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    pub log_format: LogFormat,
    #[command(subcommand)]
    pub command: Command,
}

// Where a host's root and plugins are. clap would put a doc comment here into the help.
#[derive(Args)]
pub struct HostArgs {
    /// The folder that tools work in [default: TOOLBAY_ROOT, else the nearest trusted one with .toolbay/, else Toolbay's own]
    #[arg(long, global = true, value_name = "DIR", value_parser = folder())]
    pub root: Option<PathBuf>,
    /// Also load the plugins in this folder; can be repeated
    #[arg(long, global = true, value_name = "DIR", value_parser = folder())]
    pub plugins: Vec<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

// Building the arguments of every command would take a tenth of a server's start.
#[derive(Subcommand)]
#[command(defer = true)]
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
        /// Instead, show each running host of this root as it is now: its workers, calls and last errors
        #[arg(long)]
        running: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Make this folder, or --root, a root with a commented settings file
    Init,
    /// Show what this root's files would gain, and accept it
    Trust {
        /// Instead, show and accept what this toolkit waits for, such as a change to its tools
        name: Option<String>,
    },
    /// Grant a toolkit more, or take grants away; with no flag, offer what it was denied lately
    Allow(AllowArgs),
    /// Show what toolkits were denied, changed, reached and printed, and which calls failed
    Log {
        /// Only this toolkit
        toolkit: Option<String>,
        /// Print a line of JSON for each entry
        #[arg(long)]
        json: bool,
        /// Go on printing new entries
        #[arg(short, long)]
        follow: bool,
    },
    /// Say what the sandbox can enforce on this machine, and how to fix what it cannot
    Doctor {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Serve the tools over MCP, and follow changes to plugins and settings
    Serve(ServeArgs),
    /// Print or write an MCP client's settings for this root
    Connect {
        /// The client
        #[arg(value_parser = clients())]
        client: &'static Client,
        /// Put the entry into the client's file, and keep a copy of the old one
        #[arg(long)]
        write: bool,
        /// Also switch off the client's own entries for the servers that were imported, without being asked
        #[arg(short, long, requires = "write")]
        yes: bool,
    },
    /// Have a model do a task with the tools
    Run {
        /// The task, to which any piped input is added; or `-` to read it from standard input
        prompt: String,
        #[command(flatten)]
        agent: AgentArgs,
    },
    /// Talk with a model that has the tools
    Chat(AgentArgs),
    /// Install a plugin or an MCP server in the sandbox; without a source, restore what the lock file names
    Install {
        /// NAME, NAME@VERSION or INDEX/NAME; a library, a package, a crate's folder; a git, https:// or oci:// URL; or an
        /// MCP server: npm:NAME[@VERSION], pypi:NAME[==VERSION] or mcp+URL
        source: Option<String>,
        /// The name of a server's toolkit
        #[arg(long, requires = "source")]
        name: Option<String>,
        /// The arguments of a server's program
        #[arg(last = true, requires = "source", value_name = "ARGS")]
        server_args: Vec<String>,
        #[command(flatten)]
        args: InstallArgs,
    },
    /// List what can be installed by name
    Search {
        /// Words that its name or its description must have
        words: Vec<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Add the servers of an MCP client's settings, or the tools of a Python file or package, each in a sandbox
    Import {
        /// The client's file, a .py file, or a package's folder
        file: PathBuf,
        /// Accept the grants that it proposes without being asked
        #[arg(short, long)]
        yes: bool,
        /// How they run [default: sandbox]
        #[arg(long, value_name = "MODE", value_parser = isolation_modes())]
        isolation: Option<Isolation>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Log in to a remote MCP server, with OAuth
    Login(LoginArgs),
    /// Delete a remote server's login from this machine
    Logout {
        /// The server's toolkit
        name: String,
    },
    /// Fetch an installed plugin again, or all of them
    Update {
        /// The plugin
        name: Option<String>,
        /// A new source for it
        source: Option<String>,
        /// Only show what is newer
        #[arg(long)]
        dry_run: bool,
        /// Take a key out of its settings; can be repeated
        #[arg(long, value_name = "KEY", requires = "name")]
        unset: Vec<String>,
        #[command(flatten)]
        args: InstallArgs,
    },
    /// Go back to a plugin's version before its last update
    Rollback {
        /// The plugin
        name: String,
        /// Set one of that version's settings; can be repeated
        #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
        set: Vec<(String, String)>,
        /// Take a key out of its settings; can be repeated
        #[arg(long, value_name = "KEY")]
        unset: Vec<String>,
        /// Fetch that version without asking, if it is not here
        #[arg(short, long)]
        yes: bool,
    },
    /// Remove an installed plugin
    Remove {
        /// The plugin
        name: String,
        /// Also delete the private state of its toolkits
        #[arg(long)]
        purge: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Delete the servers that no root uses any more, and the private state of roots that are gone
    Clean {
        /// Delete them without being asked
        #[arg(short, long)]
        yes: bool,
    },
    /// Show a plugin's manifest, signer and permissions, without running it
    Inspect {
        /// An installed plugin or a source [default: all that are installed]
        what: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Make a key to sign packages with
    Keygen {
        /// Where to write it [default: in your data folder]
        file: Option<PathBuf>,
    },
    /// Build, check, pack and sign the project here; or pack and sign the builds that are named
    Pack(PackArgs),
    /// Write and sign index.json for a folder of packages, which any web server can then serve
    Index {
        /// The folder
        dir: PathBuf,
        /// The secret key [default: the one from `toolbay keygen`]
        #[arg(long, value_name = "FILE")]
        key: Option<PathBuf>,
    },
    /// Publish a package to an OCI registry
    Push {
        /// The package
        package: PathBuf,
        /// oci://REGISTRY/NAME[:TAG]
        target: String,
        /// Replace a version that is published with other bytes
        #[arg(long)]
        replace: bool,
    },
    /// Start a toolkit: a project that builds, with a test
    New {
        /// Its folder, which also names it
        dir: PathBuf,
        /// The language
        #[arg(long, default_value = "rust")]
        lang: Language,
    },
    /// Build a toolkit on each save, and offer it to this root's running hosts
    Dev {
        /// The project's folder
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
    /// Test a plugin against the ABI's contract and each dialect, in the sandbox
    Check(CheckArgs),
    /// Run one step of `check`
    #[command(hide = true)]
    CheckStep { plan: PathBuf },
    /// Write the man pages
    #[command(hide = true)]
    Manual { dir: PathBuf },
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
pub struct AllowArgs {
    /// The toolkit
    pub toolkit: String,
    /// A file or folder to read: from the root, absolute, or from ~; each flag can be repeated
    #[arg(long, value_name = "PATH")]
    pub read: Vec<String>,
    /// One to read and write
    #[arg(long, value_name = "PATH")]
    pub write: Vec<String>,
    /// A host to reach: HOST, HOST:PORT, *.DOMAIN, a URL, or tcp://HOST:PORT
    #[arg(long, value_name = "HOST")]
    pub net: Vec<String>,
    /// An environment variable to see
    #[arg(long, value_name = "NAME")]
    pub env: Vec<String>,
    /// Take these grants away
    #[arg(long)]
    pub remove: bool,
}

#[derive(Args)]
pub struct LoginArgs {
    /// The server's toolkit
    pub name: String,
    /// Only print the address to open
    #[arg(long)]
    pub no_browser: bool,
    /// A client that you have registered there; its secret, if any, goes in TOOLBAY_CLIENT_SECRET
    #[arg(long, value_name = "ID")]
    pub client_id: Option<String>,
    /// The port of the redirect address, http://127.0.0.1:PORT/callback [default: any]
    #[arg(long)]
    pub port: Option<u16>,
    /// Ask for this scope instead of those that the server names; can be repeated
    #[arg(long)]
    pub scope: Vec<String>,
}

#[derive(Args)]
pub struct ServeArgs {
    /// Serve Streamable HTTP at /mcp instead of stdio: PORT for loopback, or HOST:PORT
    #[arg(long, value_name = "ADDR")]
    pub http: Option<String>,
    /// Make no token, so that every user of this machine may call, unless the settings name who may
    #[arg(long, requires = "http")]
    pub no_token: bool,
    /// Offer only two tools: one that finds the others, and one that calls them
    #[arg(long)]
    pub search: bool,
}

#[derive(Args, Default)]
pub struct InstallArgs {
    /// Accept its permissions, and a build from source, without being asked
    #[arg(short, long)]
    pub yes: bool,
    /// How it runs on this machine [default: sandbox]
    #[arg(long, value_name = "MODE", value_parser = isolation_modes())]
    pub isolation: Option<Isolation>,
    /// Set one of its settings, or its `prefix`; can be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub set: Vec<(String, String)>,
    /// The public key, or its file, that must have signed it
    #[arg(long, value_name = "KEY")]
    pub signer: Option<String>,
    /// The hash that the download must have
    #[arg(long, value_name = "HASH")]
    pub sha256: Option<String>,
    /// Accept a download with neither
    #[arg(long)]
    pub unverified: bool,
    /// Accept a version that is older than the installed one
    #[arg(long)]
    pub allow_older: bool,
    /// Take an index that cannot be reached as it was last seen
    #[arg(long)]
    pub offline: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct PackArgs {
    /// A library or a plugin's folder, for each platform [default: build and check the project here]
    pub builds: Vec<PathBuf>,
    /// Also build the project for this system, such as aarch64-unknown-linux-gnu; can be repeated
    #[arg(long, value_name = "TRIPLE", conflicts_with = "builds")]
    pub target: Vec<String>,
    /// A setting for the check; can be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub set: Vec<(String, String)>,
    /// The package [default: NAME-VERSION.toolbay]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// The secret key [default: the one from `toolbay keygen`]
    #[arg(long, value_name = "FILE")]
    pub key: Option<PathBuf>,
    /// Do not sign it
    #[arg(long, conflicts_with = "key")]
    pub unsigned: bool,
}

#[derive(Args)]
pub struct CheckArgs {
    /// A library, a plugin's folder, or a project in Python or TypeScript
    #[arg(required_unless_present = "call")]
    pub file: Option<PathBuf>,
    /// Also call these tools with made-up arguments; without names, all that are not marked as harmful
    #[arg(long, value_name = "TOOL", num_args = 0..)]
    pub call: Option<Vec<String>>,
    /// Chooses those arguments
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Set one of its settings, by a dotted key; can be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub set: Vec<(String, String)>,
    /// How long to wait for one answer
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = humantime::parse_duration)]
    pub timeout: Duration,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

// Each but the last two can be set under `[agent]` instead.
#[derive(Args)]
pub struct AgentArgs {
    /// The provider is openai, openai-responses, anthropic, gemini or ollama
    #[arg(long, value_name = "PROVIDER:NAME")]
    pub model: Option<String>,
    /// A server that speaks that provider's format
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// The variable that holds the key for that server
    #[arg(long, value_name = "NAME")]
    pub api_key_env: Option<String>,
    /// The system prompt
    #[arg(long, value_name = "TEXT")]
    pub system: Option<String>,
    /// The sampling temperature
    #[arg(long, value_name = "NUMBER")]
    pub temperature: Option<f64>,
    /// The most tokens in one reply
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub max_tokens: Option<u64>,
    /// The size of an Ollama model's context, in tokens [default: enough for the conversation]
    #[arg(long, alias = "num-ctx", value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub context_size: Option<u64>,
    /// The most requests to the model for one prompt [default: 25]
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
pub enum Language {
    Rust,
    C,
    Go,
    #[value(alias = "py")]
    Python,
    #[value(alias = "ts")]
    Typescript,
}

fn dialects() -> impl TypedValueParser<Value = Dialect> {
    let named =
        |name: String| Dialect::ALL.iter().copied().find(|dialect| dialect.name() == name).ok_or("unknown format");
    PossibleValuesParser::new(Dialect::ALL.iter().map(|dialect| dialect.name())).try_map(named)
}

fn clients() -> impl TypedValueParser<Value = &'static Client> {
    const ALIASES: [(&str, &str); 3] = [("claude", "claude-desktop"), ("vs-code", "vscode"), ("gemini-cli", "gemini")];
    let aliases =
        |client: &'static Client| ALIASES.iter().filter(|(_, name)| *name == client.name).map(|(alias, _)| *alias);
    let values = CLIENTS.iter().map(move |client| PossibleValue::new(client.name).aliases(aliases(client)));
    PossibleValuesParser::new(values).try_map(move |name| {
        let is_named = |client: &&'static Client| client.name == name || aliases(client).any(|alias| alias == name);
        CLIENTS.iter().find(is_named).ok_or("unknown client")
    })
}

fn folder() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().map(toolbay_system::expand_home)
}

fn isolation_modes() -> impl TypedValueParser<Value = Isolation> {
    PossibleValuesParser::new(["none", "process", "sandbox"]).map(|name| match name.as_str() {
        "none" => Isolation::None,
        "process" => Isolation::Process,
        _ => Isolation::Sandbox,
    })
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("write KEY=VALUE")
}
