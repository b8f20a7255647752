//! Ordinary programs work in the sandbox.

use std::os::unix::net::UnixListener;

use toolbay_tests::{Ran, Stdio, assert_has, binary, library};

use super::project::{Project, on_each_system};

fn python(inside: &mut Stdio, code: &str) -> Result<String, String> {
    inside.sh(&format!("/usr/bin/python3 - <<'END'\nimport os, socket\n{code}\nEND"))
}

#[test]
fn a_virtual_environment_a_compiler_and_a_commit_work_with_the_whole_root() {
    on_each_system(|p| {
        p.write(".env", "KEY=private")
            .write(".gitignore", ".env\n.venv\nw\n*.whl\nbuilt\n")
            .write("w/tiny.py", "N = 7");
        p.write("w/tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
            .write("w/tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            .write("w/tiny-1.dist-info/RECORD", "")
            .write("a.c", "#include <stdio.h>\nint main(void) { puts(\"built\"); }")
            .sh("cd w; /usr/bin/python3 -m zipfile -c ../tiny-1-py3-none-any.whl *");
        let mut inside = p.serve();
        let at_once = inside.sh("cc a.c -o built && ./built");
        if p.is_limited("from the next call on") {
            assert_has!(at_once.unwrap_err(), "can run only from the next call on");
        }
        assert_eq!(inside.sh("./built").unwrap(), "built");
        // The system's pip is used, as filling a new environment with its own takes seconds.
        let pip = "PYTHONPATH=$(ls /usr/share/python-wheels/pip-*.whl) .venv/bin/python -m pip";
        inside.sh(&format!("python3 -m venv --without-pip .venv && {pip} install --no-index tiny-*.whl")).unwrap();
        assert_eq!(inside.sh(".venv/bin/python -c 'import tiny; print(tiny.N)'").unwrap(), "7");

        assert_eq!(inside.sh("git status --porcelain").unwrap(), "?? .gitignore\n?? a.c");
        p.follow_advice(&inside.sh("git add -A").unwrap_err());
        let mut inside = p.serve();
        inside
            .sh("git add -A && git commit -qm second && echo 2 >> notes.txt && git stash -q && git stash pop -q")
            .unwrap();
        assert_eq!(p.sh("git show --format='%an <%ae>' --name-only"), "Ada <a@a.invalid>\n\n.gitignore\na.c\n");

        assert_eq!(p.sh("git status --porcelain"), " M .toolbay/config.toml\n M notes.txt\n");
        assert!(!inside.sh("git diff; cat .toolbay/config.toml").unwrap().contains("[\".git\"]"));

        p.follow_advice(&inside.sh("git init -q new").unwrap_err());
        p.serve().sh("git init -q new && git -C new commit -q --allow-empty -m x").unwrap();
        p.serve().sh("touch new/.git/hooks/pre-commit").unwrap_err();
    });
}

#[test]
fn unix_sockets_work_among_its_own_programs_and_reach_nothing_else() {
    on_each_system(|p| {
        let agents = ["agent", "../agent"].map(|path| UnixListener::bind(p.root.join(path)).unwrap());
        let mut inside = p.serve();
        let talk = "for path in ['own', os.environ['TMPDIR'] + '/own']:\n\
                    \tserver = socket.socket(socket.AF_UNIX); server.bind(path); server.listen()\n\
                    \tclient = socket.socket(socket.AF_UNIX); client.connect(path); client.send(b'hi')\n\
                    \tprint(server.accept()[0].recv(2))";
        let pool = "python3 -c 'import multiprocessing as m; print(m.get_context(\"forkserver\").Process(target=int).start())'";
        if p.is_limited("Unix sockets") {
            assert_has!(python(&mut inside, talk).unwrap_err(), "Address family not supported");
        } else {
            assert_eq!(python(&mut inside, talk).unwrap(), "b'hi'\nb'hi'");
            assert_has!(inside.sh(pool).unwrap(), "None");
            // The file system may give this one the inode that the toolkit's had.
            std::fs::remove_file(p.root.join("own")).unwrap();
            let _users = UnixListener::bind(p.root.join("later")).unwrap();
            python(&mut inside, "socket.socket(socket.AF_UNIX).connect('later')").unwrap_err();
        }
        inside.sh("ln -s \"$PWD/agent\" $TMPDIR/link").unwrap();
        for path in ["'agent'", "'../agent'", "os.environ['TMPDIR'] + '/link'"] {
            python(&mut inside, &format!("socket.socket(socket.AF_UNIX).connect({path})")).unwrap_err();
        }
        for agent in agents {
            agent.set_nonblocking(true).unwrap();
            agent.accept().unwrap_err();
        }
    });
}

#[test]
fn terminals_watching_and_questions_about_the_user_and_the_network_work() {
    on_each_system(|p| {
        let mut inside = p.serve();
        let watch = "import ctypes; c = ctypes.CDLL(None); w = c.inotify_init1(0)\n\
                     assert c.inotify_add_watch(w, b'..', 256) < 0 < c.inotify_add_watch(w, b'.', 256)\n\
                     open('new', 'w').close(); print(b'new' in os.read(w, 99))";
        assert_eq!(python(&mut inside, watch).unwrap(), "True");
        python(&mut inside, "import subprocess; subprocess.run(['true'], user=os.getuid(), check=True)").unwrap();
        assert_has!(python(&mut inside, "print(socket.if_nameindex())").unwrap(), "'lo'");
        let terminal =
            python(&mut inside, "import pty; a, b = pty.openpty(); os.write(a, b'hi\\n'); print(os.read(b, 2))");
        assert_eq!(terminal.ok(), (!p.is_limited("open a terminal")).then(|| "b'hi'".to_owned()));
    });
}

#[test]
fn a_program_on_the_path_is_the_users_own_version_or_an_error() {
    let p = Project::new(None);
    let version = p.outside("home/.nvm/versions/node/v9");
    p.write(version.join("lib/name"), "the user's own")
        .write(version.join("bin/python3"), "#!/bin/sh\ncat \"${0%/*}/../lib/name\"");
    p.sh(&format!("chmod +x '{}/bin/python3'", version.display()));
    let path = format!("{}/bin:/usr/bin:/bin", version.display());
    for call in ["python3 -V", "env python3 -V"] {
        assert_has!(p.serve_with(&[("PATH", &path)]).sh(call).unwrap_err(), "--read ~/.nvm/versions/node/v9`");
    }
    p.run(&["remove", "shell"]).exits(0);
    let installed = Ran::of(p.command(&["install", "shell", "--yes"]).env("PATH", &path), "").exits(0);
    assert_has!(installed.err, r#"read "~/.nvm/versions/node/v9""#);
    assert_eq!(p.serve_with(&[("PATH", &path)]).sh("python3 -V").unwrap(), "the user's own");
}

#[test]
fn with_the_wheel_in_the_projects_own_environment_the_hosts_files_stay_read_only() {
    let p = Project::new(None);
    let package = ".venv/lib/python3/site-packages/toolbay";
    p.write(".venv/pyvenv.cfg", "").write(".venv/bin/toolbay", "kept").write(format!("{package}/__init__.py"), "kept");
    p.sh(&format!(
        "mkdir {package}/bin {package}/plugins; cp '{}' {package}/bin; cp '{}' '{}' {package}/plugins",
        binary("toolbay").display(),
        library("shell").display(),
        library("files").display()
    ));
    let mut command = p.program(p.root.join(package).join("bin/toolbay"));
    let mut inside = Stdio::of(&p, command.arg("--root").arg(&p.root).arg("serve")).greet(serde_json::json!({}));
    inside.sh(&format!("mkdir {package}/../other")).unwrap();
    for way in [
        format!("rm {package}/bin/toolbay"),
        format!("touch {package}/plugins/new.so"),
        format!("echo x > {package}/__init__.py"),
        "echo x > .venv/bin/toolbay".to_owned(),
        "mv .venv/lib .venv/old".to_owned(),
    ] {
        assert_has!(inside.sh(&way).expect_err(&way), "the host itself uses it");
    }
}
