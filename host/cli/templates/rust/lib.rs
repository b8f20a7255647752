//! A Toolbay toolkit. `toolbay dev` rebuilds it on each save.

use toolbay_plugin::prelude::*;

/// Greet someone.
///
/// Args:
///     name: Who to greet.
#[tool(read_only)]
fn greet(name: &str) -> String {
    format!("Hello, {name}!")
}

export!(name = "greeter", tools = [greet]);

#[cfg(test)]
mod tests {
    use toolbay_plugin::testing::TestHost;

    use super::*;

    #[test]
    fn it_greets_by_name() -> Result<()> {
        let host = TestHost::new(plugin())?;
        let result = host.call("greet", json!({"name": "world"}));
        assert_eq!(result.to_text(), "Hello, world!");
        Ok(())
    }
}
