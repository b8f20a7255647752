//! Runs short JavaScript programs that call other tools.
//!
//! `engine` holds one program, with `prelude.js` as all that it has beyond the language. `calls` runs its calls.
//!
//! An integer past 2^53 is a `BigInt`. A failed call throws, and an error gives its line. `toLocaleString` and its like
//! throw, as it has no locales or time zones.

mod calls;
mod engine;

use toolbay_plugin::prelude::*;

use crate::calls::Calls;
use crate::engine::Program;

#[derive(Deserialize, JsonSchema)]
struct Config {
    /// The tools that a program may call. A `*` stands for any text.
    // The host grants only what the settings name, so this must be there. `toolbay install` writes the default.
    #[schemars(extend("default" = ["*"]))]
    #[expect(dead_code, reason = "the host enforces it")]
    tools: Vec<String>,
    /// The most calls of one program.
    #[serde(default = "usual_calls")]
    max_calls: usize,
    /// The most memory of one program, in MiB.
    #[serde(default = "usual_memory")]
    #[schemars(range(min = 1, max = 4096))]
    max_memory_mib: usize,
}

fn usual_calls() -> usize {
    1000
}

fn usual_memory() -> usize {
    64
}

struct Script {
    config: Config,
}

/// Runs short JavaScript programs that call other tools.
#[toolkit(name = "script", worker, permissions(tools = ["{config.tools}"]))]
impl Script {
    fn new(config: Config) -> Self {
        Self { config }
    }

    /// Run JavaScript that calls other tools, and get only what it returns. Use it to loop over tools, or to filter
    /// and combine large results that you need not read.
    ///
    /// `await tools.NAME({...})` calls a tool. It gives an object if the tool has structured output, a number if its
    /// text is one, and else the text; `tools.NAME.text({...})` always gives the text. A failed call throws.
    /// Promise.all runs calls together. There are no files, network, timers or imports.
    ///
    /// Args:
    ///     code: The body of an async function, such as `return await tools.add({a: 1, b: 2})`.
    #[tool(read_only = false)]
    fn run_script(&self, ctx: &Context, code: &str) -> Result<String> {
        let fenced = code.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
        let code = fenced.map_or(code, |fenced| fenced.trim_start_matches(char::is_alphabetic));
        let program = Program::start(ctx, code, self.config.max_memory_mib)?;
        let mut calls = Calls::new(ctx, self.config.max_calls);
        loop {
            let (asked, answer) = program.advance()?;
            calls.add(asked)?;
            // Calls that the program did not wait for still finish, as its author meant them to happen.
            match (calls.next()?, answer) {
                (Some(done), _) => program.settle(done)?,
                (None, Some(answer)) => return Ok(answer),
                (None, None) => bail!("the program waits for a promise that nothing will settle"),
            }
        }
    }
}

export!(Script);
