//! Guesses which values may be secrets, and so stay out of a file that is meant for git. What is not known to be
//! harmless counts as one.

use std::ops::Range;
use std::path::Path;

use toolbay_system::{has_a_secret_word, is_harmless_in_a_query, is_variable_name, looks_random};
use url::Url;

/// The name for a word of a command that belongs to no option.
pub(crate) const ARGUMENT: &str = "argument";

/// The last words of names whose values are harmless, unless they look like a secret.
const HARMLESS_NAMES: &str = "argument path dir directory folder file root home cwd repository host port url level env mode \
    region tz timezone lang locale encoding format model version transport toolsets timeout y yes m c from with package \
    python accept type browser network pythonpath pythonioencoding pghost pgport pgdatabase";
/// Values that are harmless under any name that speaks of no secret.
const HARMLESS_VALUES: [&str; 6] = ["localhost", "127.0.0.1", "utf-8", "stdio", "http", "auto"];
const FILE_ENDINGS: [&str; 9] = [".py", ".js", ".mjs", ".ts", ".jar", ".json", ".toml", ".yaml", ".db"];

/// What comes before a secret, as in `Authorization: Bearer …`, `Password=…;` and JSON with a key in it.
const MARKS: [&str; 12] = [
    "bearer ",
    "authorization",
    "password=",
    "pwd=",
    "key=",
    "token=",
    "secret=",
    "password\":",
    "key\":",
    "token\":",
    "secret\":",
    "key: ",
];

pub(crate) fn url_may_hold_a_secret(text: &str) -> bool {
    let Some(url) = Url::parse(text).ok().filter(Url::has_host) else { return false };
    let has_a_token_as_user = url.scheme().starts_with("http") && !url.username().is_empty();
    url.password().is_some()
        || has_a_token_as_user
        || url.query().is_some_and(|query| !query.split('&').all(is_harmless_in_a_query))
        || url.path().split('/').chain([url.username()]).any(looks_random)
}

/// One `word` of a command, which comes after the word `before`, as the name of an option and the end of the word that
/// is its value.
pub(crate) fn name_and_value<'a>(before: &'a str, word: &'a str) -> (&'a str, &'a str) {
    // As in `--token=…`, and in the `-e NAME=…` of a container.
    if let Some((name, value)) = word.split_once('=')
        && !name.contains(['/', ' ', '{', ':', '<', '>', '~'])
        && (name.starts_with('-') || !value.starts_with('='))
    {
        return (name.trim_start_matches('-'), value);
    }
    let is_its_value = before.starts_with('-') && !before.contains('=') && !is_a_switch(before) && !is_an_option(word);
    // With no value, `-e NAME` passes a variable on.
    let is_its_value = is_its_value && !(before == "-e" && is_variable_name(word) && word == word.to_uppercase());
    (if is_its_value { before.trim_start_matches('-') } else { ARGUMENT }, word)
}

/// Whether the option is known to take no value.
fn is_a_switch(option: &str) -> bool {
    ["-i", "-it", "--rm", "--init", "--quiet", "--verbose", "--read-only", "--headless", "--stdio"].contains(&option)
        || ["--allow-", "--no-"].iter().any(|start| option.starts_with(start))
}

/// A secret may start with a dash too.
fn is_an_option(word: &str) -> bool {
    word.starts_with("--") || (word.starts_with('-') && word.len() <= 3)
}

/// Where the password is in `scheme://user:password@…`. Many such texts are no valid URL.
pub(crate) fn password_in(text: &str) -> Option<Range<usize>> {
    let user = text.find("://")? + "://".len();
    let start = user + text[user..].find(':')? + 1;
    let end = text.rfind('@').filter(|end| *end > start)?;
    let is_a_port_and_a_path = text[user..end].contains('/') && Url::parse(text).is_ok();
    if is_a_port_and_a_path { None } else { Some(start..end) }
}

/// For a part of a value. One that ends in `Bearer ` has none, as the variable after it is the secret.
pub(crate) fn has_a_secret_inside(text: &str) -> bool {
    let has_a_value = |field: &str| {
        let end_of_mark = MARKS.iter().filter_map(|mark| Some(field.rfind(mark)? + mark.len())).max();
        let mut words = field[end_of_mark.unwrap_or(field.len())..].split(|c: char| !c.is_alphanumeric());
        words.any(|word| !["", "basic", "token"].contains(&word))
    };
    text.to_lowercase().split([';', '&', ',']).any(has_a_value)
        || text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c)).any(looks_random)
}

/// Whatever is not known to be harmless, by its form or by the `name` of its variable or option.
pub(crate) fn is_secret(name: &str, value: &str) -> bool {
    let lower = value.to_lowercase();
    if value.is_empty() || ["true", "false", "0", "1"].contains(&lower.as_str()) || Path::new(value).exists() {
        return false;
    }
    if has_a_secret_word(name) || password_in(value).is_some() || MARKS.iter().any(|mark| lower.contains(mark)) {
        return true;
    }
    if Url::parse(value).is_ok_and(|url| url.has_host()) {
        return url_may_hold_a_secret(value);
    }
    let lower_name = name.to_lowercase();
    let is_named_harmless =
        lower_name.rsplit(['_', '-']).next().is_some_and(|word| HARMLESS_NAMES.split(' ').any(|known| known == word));
    if value.contains(char::is_whitespace) && (is_named_harmless || is_a_path(value)) {
        return line_has_a_secret(value);
    }
    if is_a_path(value) {
        return false;
    }
    // A variable's name is in capitals, and an option's is not.
    let is_a_package = name == lower_name && is_a_package(value);
    !is_a_plain_word(value) || !(is_named_harmless || is_a_package || has_a_harmless_form(&lower))
}

/// A well-known word, a file's name, a small number or a date.
fn has_a_harmless_form(value: &str) -> bool {
    let is_a_small_number = |part: &str| part.parse::<u32>().is_ok_and(|number| number <= 100_000);
    HARMLESS_VALUES.contains(&value)
        || FILE_ENDINGS.iter().any(|ending| value.ends_with(ending))
        || (value.len() <= "2024-01-15".len() && value.split(['.', '-']).all(is_a_small_number))
}

/// For a shell's command line, and for a path with spaces.
fn line_has_a_secret(line: &str) -> bool {
    let words: Vec<&str> = line.split(|c: char| c.is_whitespace() || ";&|<>()'\"".contains(c)).collect();
    let mut before = "";
    for word in words {
        let (name, value) = name_and_value(before, word);
        if is_secret(name, value) {
            return true;
        }
        before = word;
    }
    false
}

fn is_a_path(value: &str) -> bool {
    let is_relative = value.contains('/') && Path::new(value).extension().is_some() && !has_a_login(value);
    let has_a_drive = value.get(1..3) == Some(":\\");
    is_relative || has_a_drive || ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start))
}

fn is_a_package(value: &str) -> bool {
    let mut words = value.split(['-', '/', '.', '@', ':', '=']);
    let is_in_lower_case = words.clone().all(|word| word.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit()));
    (value.starts_with('@') && value.contains('/')) || (is_in_lower_case && words.any(|word| word.contains("mcp")))
}

/// Whether it has only what the names of files, packages and versions have.
fn is_a_plain_word(value: &str) -> bool {
    let is_like_a_password = |part: &str| {
        let kinds = [char::is_uppercase, char::is_lowercase, char::is_numeric];
        part.len() >= 8 && kinds.iter().all(|is_of_kind| part.contains(*is_of_kind))
    };
    value.chars().all(|c| c.is_alphanumeric() || "-_./\\@=:+~,*[]<>^$".contains(c))
        && !has_a_login(value)
        && !looks_random(value)
        && !value.split(|c: char| !c.is_alphanumeric()).any(is_like_a_password)
}

/// As in `user:password@host` and `user/password@host`, but not `owner/package@1.2` or `npm:@scope/package`.
fn has_a_login(value: &str) -> bool {
    let Some((before, after)) = value.rsplit_once('@') else { return false };
    let starts_with_a_number = after.trim_start_matches(['v', '^', '~']).starts_with(|c: char| c.is_ascii_digit());
    let is_a_version = ["latest", "next", "main", "master"].contains(&after)
        || (starts_with_a_number && !after.contains([':', '/']) && after.parse::<std::net::Ipv4Addr>().is_err());
    before.contains([':', '/']) && !before.ends_with([':', '/']) && !is_a_version
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_beside_a_variable_is_found_and_the_words_that_lead_to_a_variable_are_none() {
        let secrets =
            [";Password=hunter2;", "/mcp?api_key=a&b=", r#"{"Authorization":"Bearer a","V":""#, "/s/Zm9vYmFyMTIzNDU2/"];
        let others = [
            "Bearer ",
            "Authorization: Basic ",
            r#"{"Authorization":"Bearer "#,
            "Server=db;Password=",
            "/mcp?team=",
            "",
        ];
        assert_eq!(secrets.iter().find(|text| !has_a_secret_inside(text)), None);
        assert_eq!(others.iter().find(|text| has_a_secret_inside(text)), None);
    }

    #[test]
    fn ordinary_commands_have_no_secret() {
        let lines = [
            "python3 -u server.py --read-only stdio --since 2024-01-15 --threshold 0.7 --limit 100000",
            "deno run --allow-read main.ts --config C:\\Users\\me\\settings",
            "docker run -i --rm -e GITHUB_PERSONAL_ACCESS_TOKEN --network host grafana/loki",
            "uv run --with requests==2.32.3 --quiet serve -t stdio",
        ];
        assert_eq!(lines.iter().find(|line| line_has_a_secret(line)), None);
    }

    #[test]
    fn secrets_are_told_from_other_values() {
        let secrets = [
            ("GITHUB_PAT", "abc"),
            ("X-Api-Key", "abc"),
            ("API_KEY_PROD", "abc"),
            ("STRIPE_SK", "abc"),
            ("DB_PW", "1234"),
            ("p", "hunter"),
            ("ANYTHING", "hunter"),
            ("argument", "postgresql://app:hunter2@localhost/shop"),
            ("url", "https://tools.example/mcp?api_key=abc"),
            ("url", "https://tools.example/s/Zm9vYmFyMTIzNDU2Nzg5/mcp"),
            ("header", "Authorization: Bearer abc"),
            ("DATABASE", "Server=db;Password=abc;"),
            ("argument", "mongodb://u:abc@h1:27017,h2:27017/db"),
            ("URI", "mysql://root:1#abc@localhost/db"),
            ("CONN", "AccountName=a;AccountKey=abc/def==;EndpointSuffix=example"),
            ("SLACK", "xoxb-1234-a1b2c3d4e5f6g7h8"),
            ("DBPASS", "mcp_pass_2026"),
            ("DB_LOGIN", "mcp-user"),
            ("PIN", "4821"),
            ("DB_CONNECTION", "scott/tiger@db.example:1521"),
            ("argument", "root:hunter@tcp(127.0.0.1:3306)/shop"),
            ("argument", "jdbc:oracle:thin:scott/hunter@db:1521/x"),
            ("argument", r#"{"password":"abc"}"#),
            ("argument", r#"{"password": "abc"}"#),
            ("argument", "Horse!Battery"),
            ("argument", "-pHunter2024"),
            ("c", "cd /tmp && DB_PASS=abc python3 server.py"),
            ("c", "python3 /srv/server.py --token abc"),
        ];
        let others = [
            ("PATH", "/nowhere/bin"),
            ("USE_AUTH", "true"),
            ("argument", "@modelcontextprotocol/server-memory@2025.11.25"),
            ("argument", "mcp-server-time==2025.9.25"),
            ("url", "https://tools.example/mcp?region=eu"),
            ("url", "http://localhost:3000/@team/mcp"),
            ("local-timezone", "Europe/Oslo"),
            ("argument", "example.com/owner/server@v1.2.0"),
            ("argument", "npm:@scope/server"),
            ("argument", "node_modules/@scope/server/index.js"),
            ("argument", "/Users/me/My Notes (old)"),
            ("rm", "mcp/github:latest"),
            ("with", "mcp[cli]>=1.2"),
            ("c", "cd /srv && exec python3 server.py 2>/dev/null"),
        ];
        assert_eq!(secrets.iter().find(|(name, value)| !is_secret(name, value)), None);
        assert_eq!(others.iter().find(|(name, value)| is_secret(name, value)), None);
    }
}
