//! An app that embeds a host: its own toolkit, beside the plugins in a folder.
//!
//! `cargo run --example embed -- PLUGINS_FOLDER`

use std::sync::Mutex;

use toolbay::{Call, CallResult, Dialect, Hook, Host, Invocation, Next};
use toolbay_plugin::prelude::*;

#[derive(Default)]
struct Basket {
    items: Mutex<Vec<String>>,
}

#[toolkit]
impl Basket {
    /// Put an item in the user's basket.
    #[tool]
    fn add_to_basket(&self, ctx: &Context, item: String) -> Result<String> {
        let mut items = self.items.lock().map_err(|_| anyhow!("the basket is broken"))?;
        items.push(item);
        Ok(format!("The basket of {} holds: {}", ctx.user().unwrap_or("a guest"), items.join(", ")))
    }
}

struct Announce;

impl Hook for Announce {
    async fn call(&self, call: Invocation, next: Next<'_>) -> CallResult {
        println!("calling {} with {}", call.tool().name(), call.arguments);
        next.run(call).await
    }
}

fn main() -> Result<()> {
    // Before any thread starts: this lets the app run isolated toolkits in copies of itself.
    toolbay::run_worker_if_asked();
    tokio::runtime::Runtime::new()?.block_on(app())
}

async fn app() -> Result<()> {
    let folder = std::env::args_os().nth(1).context("give a folder of plugins")?;
    let host =
        Host::builder().plugins(folder).toolkit(Basket::default()).hook(Announce).probe(true).watch(true).build()?;
    for status in host.catalog().statuses() {
        println!("{} is {}: {:?}", status.name, status.state, status.tools);
    }

    println!("{}", host.run(Call::new("add_to_basket", json!({"item": "tea"})).user("u-17")).await.to_text());

    // With a model client of its own, an app sends `host.definitions(…)`, and passes each reply to `answer`.
    let reply = json!({"content": [{"type": "tool_use", "id": "t1", "name": "add", "input": {"a": "2", "b": 3}}]});
    println!("{}", Value::from(host.answer(Dialect::Anthropic, &reply).await));
    Ok(())
}
