//! One program, in a QuickJS runtime of its own.

use rquickjs::context::EvalOptions;
use rquickjs::convert::List;
use rquickjs::{CatchResultExt, CaughtError, Ctx, Function, Object, Runtime};
use toolbay_plugin::prelude::*;

use crate::calls::{Asked, Done};

const PRELUDE: &str = include_str!("prelude.js");
/// How the program's own lines are named in a stack.
const FILE: &str = "program";
/// Well within a thread's own.
const STACK: usize = 768 * 1024;

pub struct Program<'a> {
    ctx: &'a Context,
    code: &'a str,
    max_memory_mib: usize,
    javascript: rquickjs::Context,
}

impl<'a> Program<'a> {
    /// Runs it until it first waits.
    pub fn start(ctx: &'a Context, code: &'a str, max_memory_mib: usize) -> Result<Self> {
        let runtime = Runtime::new()?;
        runtime.set_memory_limit(max_memory_mib << 20);
        runtime.set_max_stack_size(STACK);
        // The host cancels a call whose time is up.
        let call = ctx.clone();
        runtime.set_interrupt_handler(Some(Box::new(move || call.is_cancelled())));
        runtime.set_host_promise_rejection_tracker(Some(Box::new(|js, promise, error, is_handled| {
            // It fails only without memory or stack, which the program then finds too.
            let _ = bridge(&js, "noteRejection")
                .and_then(|note| note.call::<_, ()>((promise, error, is_handled)))
                .catch(&js);
        })));
        let program = Self { ctx, code, max_memory_mib, javascript: rquickjs::Context::full(&runtime)? };
        program.with(|js| {
            js.eval::<(), _>(PRELUDE)?;
            let compile = |source: String| {
                let mut options = EvalOptions::default();
                options.filename = Some(FILE.to_owned());
                options.strict = false;
                js.eval_with_options::<Function<'_>, _>(source, options)
            };
            // Models also send the function itself, or one that calls itself. As a body, its value would be lost.
            let mut main = None;
            if starts_as_a_function(code) {
                main = compile(format!("(async () => ({}\n))", code.trim_end().trim_end_matches(';'))).catch(js).ok();
            }
            // All on the first line, so that the lines keep their numbers.
            let main = main.map_or_else(|| compile(format!("(async () => {{{code}\n}})")), Ok)?;
            bridge(js, "run")?.call::<_, ()>((main,))
        })?;
        Ok(program)
    }

    /// Runs all that can run. Returns the calls that it has asked for since, and its answer once it has one.
    pub fn advance(&self) -> Result<(Vec<Asked>, Option<String>)> {
        self.with(|js| {
            if let Err(error) = js.drain_jobs() {
                return Err(error.into_value(js).map_or(rquickjs::Error::Unknown, |thrown| js.throw(thrown)));
            }
            let asked: Vec<List<(u32, String, String)>> = bridge(js, "takeCalls")?.call(())?;
            let asked = asked.into_iter().map(|List((id, tool, arguments))| Asked { id, tool, arguments });
            Ok((asked.collect(), bridge(js, "answer")?.call(())?))
        })
    }

    /// Hands it the result of a call.
    pub fn settle(&self, Done { id, result }: Done) -> Result<()> {
        self.with(|js| match result {
            Ok(result) => {
                let structured = result.structured_content.as_ref().map(Value::to_string);
                bridge(js, "resolve")?.call((id, result.to_text(), structured))
            }
            Err(error) => bridge(js, "reject")?.call((id, format!("{error:#}"))),
        })
    }

    fn with<T>(&self, work: impl for<'js> FnOnce(&Ctx<'js>) -> rquickjs::Result<T>) -> Result<T> {
        self.javascript.with(|js| {
            let outcome = work(&js).catch(&js);
            ensure!(!self.ctx.is_cancelled(), "the call was cancelled");
            outcome.map_err(|error| anyhow!(self.describe(&js, error)))
        })
    }

    fn describe<'js>(&self, js: &Ctx<'js>, error: CaughtError<'js>) -> String {
        let out_of_memory =
            format!("the program was stopped: it may use at most {} MiB of memory", self.max_memory_mib);
        let (thrown, stack) = match error {
            CaughtError::Exception(error) if error.message().as_deref() == Some("out of memory") => {
                return out_of_memory;
            }
            CaughtError::Exception(error) => (error.clone().into_value(), error.stack()),
            // There was no room left to make the error.
            CaughtError::Value(value) if value.is_null() => return out_of_memory,
            CaughtError::Value(value) => (value, None),
            CaughtError::Error(error) => return error.to_string(),
        };
        let place = stack.and_then(|stack| self.place_in(&stack)).unwrap_or_default();
        let words = bridge(js, "describe").and_then(|describe| describe.call((thrown, place)));
        words.unwrap_or(out_of_memory)
    }

    /// The program's innermost line in a stack.
    fn place_in(&self, stack: &str) -> Option<String> {
        let after = stack.split_once(&format!("{FILE}:"))?.1;
        let number: usize = after.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
        // A bracket that is not closed is noticed on the line after the last.
        let number = number.clamp(1, self.code.lines().count().max(1));
        let line = self.code.lines().nth(number - 1)?.trim();
        Some(format!("\nat line {number}: {}", &line[..line.floor_char_boundary(200)]))
    }
}

fn starts_as_a_function(code: &str) -> bool {
    let first =
        code.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with("//")).unwrap_or_default();
    ["async", "function", "("].iter().any(|start| first.trim_start_matches("await ").starts_with(start))
}

fn bridge<'js>(js: &Ctx<'js>, name: &str) -> rquickjs::Result<Function<'js>> {
    js.globals().get::<_, Object<'js>>("__toolbay")?.get(name)
}
