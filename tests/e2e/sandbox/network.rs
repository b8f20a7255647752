//! A sandbox's programs reach exactly the granted servers, all of which are the test's own, on loopback.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use serde_json::json;
use toolbay_tests::{Ran, Reply, Scratch, Stdio, Web, assert_has};

use super::project::on_each_system;

fn settings(s: &Scratch, net: &str) {
    s.settings(format!(
        "[toolkits.shell]\nisolation = 'sandbox'\nallow = {{ run = true, write = ['out'], net = [{net}] }}"
    ));
}

fn shell_with(s: &Scratch, net: &str) -> Stdio {
    settings(s, net);
    Stdio::open(s, &[], json!({}))
}

fn address(web: &Web) -> &str {
    web.url.trim_start_matches("http://")
}

#[test]
fn programs_reach_what_is_granted_with_no_proxy_variable_and_a_refusal_names_the_grant() {
    on_each_system(|p| {
        let other = Web::start(|_| Reply::new(200, "other"));
        let elsewhere = other.url.clone();
        let web = Web::start(move |seen| match seen.path.as_str() {
            "/away" => Reply::new(302, "").header("location", &elsewhere),
            _ => Reply::new(200, &seen.body),
        });
        let (granted, refused) = (address(&web), address(&other).replace("127.0.0.1", "localhost"));
        p.run(&["allow", "shell", "--net", granted]).exits(0);
        let mut inside = p.serve();
        assert_eq!(inside.sh(&format!("env | grep -i proxy; curl -sS -d sent {granted}")).unwrap(), "sent");
        for words in [refused.clone(), format!("-L {granted}/away")] {
            assert_has!(inside.sh(&format!("curl -sS {words}")).unwrap_err(), format!("--net tcp://{refused}`"));
        }
        let other_ways = format!(
            "python3 - <<'END'\nfrom socket import *\nto = ('127.0.0.1', {})\n\
             for way in [lambda: socket().sendto(b'GET / HTTP/1.0\\r\\n\\r\\n', MSG_FASTOPEN, to), \
             lambda: socket(AF_INET6).connect(('::ffff:127.0.0.1', to[1])), lambda: socket().connect(('0.0.0.0', to[1]))]:\n\
             \ttry: way(); print('worked')\n\texcept OSError: pass\nEND",
            refused.rsplit(':').next().unwrap()
        );
        assert!(!inside.sh(&other_ways).unwrap().contains("worked") && other.seen().is_empty());
        let own_server = "python3 -c \"from socket import *; s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname())\"";
        assert_eq!(inside.sh(own_server).is_err(), p.is_limited("listen on a port"));
    });
}

#[test]
fn a_granted_name_is_reached_through_the_machines_own_proxy_whose_password_stays_outside() {
    on_each_system(|p| {
        let proxy = Web::start(|seen| Reply::new(if seen.method == "CONNECT" { 502 } else { 200 }, &seen.path));
        let with_login = proxy.url.replace("//", "//user:private@");
        p.run(&["allow", "shell", "--net", "*.site.invalid"]).exits(0);
        p.run(&["install", "api", "--yes", "--set", "base_url=http://api.site.invalid"]).exits(0);
        let mut inside = p.serve_with(&[("HTTP_PROXY", &with_login), ("HTTPS_PROXY", &with_login)]);
        assert_eq!(inside.sh("env | grep private; curl -sS a.site.invalid/b?c").unwrap(), "http://a.site.invalid/b?c");
        assert_has!(inside.sh("curl -sS https://a.site.invalid").unwrap_err(), "this machine's proxy answered 502");
        assert_has!(inside.sh("curl -sS https://other.invalid").unwrap_err(), "--net other.invalid:443`");
        assert_has!(inside.call("fetch_data", json!({"endpoint": "/d"})), "http://api.site.invalid/d");
        let seen = proxy.seen();
        assert_eq!(seen.iter().map(|it| it.method.as_str()).collect::<Vec<_>>(), ["GET", "CONNECT", "GET"]);
        assert!(seen.iter().all(|it| it.header("proxy-authorization") == Some("Basic dXNlcjpwcml2YXRl")));
    });
}

#[test]
fn a_grant_with_a_path_allows_only_requests_under_it_and_no_tunnel() {
    let s = Scratch::default();
    let web = Web::start(|seen| Reply::new(200, &seen.path));
    let url = &web.url;
    let mut inside = shell_with(s.plugin("shell"), &format!("'{url}/v1'"));
    assert_eq!(inside.sh(&format!("curl -fsS {url}/v1/a?b")).unwrap(), "/v1/a?b");
    for words in
        [format!("{url}/v2"), format!("--path-as-is {url}/v1/../v2"), format!("--proxytunnel --proxy {url} {url}/v1/a")]
    {
        assert!(inside.sh(&format!("curl -fsS {words}")).is_err(), "{words}");
    }
    assert_eq!(web.seen().len(), 1);
}

#[test]
fn git_clones_from_a_granted_server() {
    let s = Scratch::default();
    s.sh("git init -q ../served; cd ../served; echo hello > a; git add a; git commit -qm a; git update-server-info");
    let folder = s.outside("served/.git");
    let web = Web::start(move |seen| {
        let file = folder.join(&seen.path.split('?').next().unwrap()[1..]);
        std::fs::read(file).map_or_else(|_| Reply::new(404, ""), Reply::bytes)
    });
    let mut inside = shell_with(s.plugin("shell"), &format!("'{}'", address(&web)));
    assert_eq!(inside.sh(&format!("git clone -q {} $TMPDIR/c && cat $TMPDIR/c/a", web.url)).unwrap(), "hello");
}

#[test]
fn a_tcp_grant_leads_to_one_server_and_the_rest_of_loopback_is_the_sandboxes_own() {
    let s = Scratch::default();
    let (server, other) = (TcpListener::bind("127.0.0.1:0").unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let [port, other_port] = [&server, &other].map(|listener| listener.local_addr().unwrap().port());
    std::thread::spawn(move || {
        let mut client = server.accept().unwrap().0;
        let mut said = String::new();
        client.read_to_string(&mut said).unwrap();
        client.write_all(said.to_uppercase().as_bytes()).unwrap();
    });
    let named = "'tcp://db.invalid:1', 'tcp://192.0.2.1:1'";
    let mut inside = shell_with(s.plugin("shell"), &format!("'tcp://localhost:{port}', {named}"));
    let _own = UnixListener::bind(s.write("out/a", "").root.join("out/socket")).unwrap();
    let mut python = |code: &str| inside.sh(&format!("/usr/bin/python3 -c \"from socket import *; {code}\""));
    let talk =
        format!("c = create_connection(('localhost', {port})); c.send(b'hi'); c.shutdown(SHUT_WR); print(c.recv(9))");
    assert_eq!(python(&talk).unwrap(), "b'HI'");
    assert_has!(
        python(&format!("create_connection(('localhost', {other_port}))")).unwrap_err(),
        "refused",
        "--net tcp://"
    );
    python(&format!("own = create_server(('127.0.0.1', {other_port})); create_connection(own.getsockname())")).unwrap();
    assert_eq!(python("print(gethostbyname(gethostname()))").unwrap(), "127.0.0.1");
    assert!(python("socket(AF_UNIX).connect('out/socket')").is_err());
    assert_has!(python("print(gethostbyname('db.invalid'))").unwrap(), "127.77.");
}

#[test]
fn with_no_broker_programs_get_a_proxy_or_else_status_says_that_they_have_none() {
    let s = Scratch::default();
    let (web, other) = (Web::start(|_| Reply::new(200, "reached")), Web::start(|_| Reply::new(200, "other")));
    let table =
        "[toolkits.shell]\nisolation = 'sandbox'\nallow = { run = true, net = ['tcp://db.invalid:1', 'SERVER'] }";
    s.plugin("shell").settings(table.replace("SERVER", address(&web)));
    let mut inside = Stdio::of(&s, &mut s.command_without("listener", &["serve"])).greet(json!({}));
    for way in ["", "--proxytunnel"] {
        assert_eq!(inside.sh(&format!("curl -fsS {way} {}", web.url)).unwrap(), "reached");
        assert_has!(
            inside.sh(&format!("curl -fsS {way} {}", other.url)).unwrap_err(),
            format!("--net {}`", address(&other))
        );
    }
    assert_has!(inside.sh("getent hosts db.invalid").unwrap(), "127.77.");

    let in_docker = |args| s.command_without("docker", args);
    let mut inside = Stdio::of(&s, in_docker(&["serve"]).env("LANDLOCK_ABI", "4")).greet(json!({}));
    assert!(inside.sh(&format!("curl -sS {}", web.url)).is_err());
    assert_has!(Ran::of(in_docker(&["status"]).env("LANDLOCK_ABI", "4"), "").out, "get no proxy");
    assert_eq!((web.seen().len(), other.seen().len()), (2, 0));
}
