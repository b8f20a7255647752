//! A host's end: `shutdown`, weak handles, and `fork`.

use std::sync::{Arc, OnceLock, mpsc};

use serde_json::json;
use toolbay::{Call, CallResult, Decision, Error, Failure, Hook, Invocation, Next, WeakHost};
use toolbay_tests::{PATIENCE, Ran, Scratch, assert_has, binary, processes_with};

use crate::ok;

in_each_mode!(a_shutdown_cancels_running_calls_and_refuses_later_ones);
fn a_shutdown_cancels_running_calls_and_refuses_later_ones(s: &Scratch) {
    let host = s.toolkit("kit", "", "max_concurrent = 1").builder().watch(true).build().unwrap();
    let mut changes = host.subscribe();
    let (sender, waiting) = mpsc::channel();
    let asked = sender.clone();
    let running = Call::new("hang", "").on_event(move |_| _ = sender.send(()));
    let unconfirmed = Call::new("guarded", "").on_confirm(move |_| {
        let _ = asked.send(());
        std::future::pending::<Decision>()
    });
    std::thread::scope(|scope| {
        let calls = [running, unconfirmed].map(|call| scope.spawn(|| host.run_blocking(call)));
        for _ in &calls {
            waiting.recv_timeout(PATIENCE).unwrap();
        }
        host.clone().shutdown();
        assert_eq!(calls.map(|call| call.join().unwrap().failure()), [Some(Failure::Cancelled); 2]);
    });

    let refused = host.call_blocking("count", "");
    assert_eq!(refused.failure(), Some(Failure::Unavailable));
    assert_has!(refused.to_text(), "shut down", "build a new one");
    assert!(matches!(host.reload(), Err(Error::ShutDown)));
    assert!(host.catalog().tools().is_empty() && changes.next_blocking().is_none());
    toolbay_tests::eventually("no worker is left", || processes_with(s.outside("home").to_str().unwrap()).is_empty());
    host.shutdown();
}

in_each_mode!(a_host_that_is_inherited_through_fork_refuses_and_harms_nothing);
fn a_host_that_is_inherited_through_fork_refuses_and_harms_nothing(s: &Scratch) {
    s.toolkit("kit", "", "");
    let ran = Ran::of(s.program(binary("forking_app")).arg(&s.root), "").exits(0);
    let lines: Vec<&str> = ran.out.lines().filter(|line| !line.contains("printed at load")).collect();
    let refusal =
        "the host was inherited through `fork`, which copies none of its threads; build a new one in this process";
    assert_eq!(
        lines,
        [
            "parent: 1",
            &format!("child: Some(Unavailable), The tool did not run: {refusal}."),
            &format!("child's reload: {refusal}"),
            "child's own host: 1",
            "parent: 2",
            "threads after shutdown: 1",
            "child of a host without threads: 0",
        ]
    );
}

/// Adds up with another tool of its own host.
struct CallsBack(Arc<OnceLock<WeakHost>>);

impl Hook for CallsBack {
    async fn call(&self, call: Invocation, next: Next<'_>) -> CallResult {
        if call.tool().name() == "build" {
            return self.0.get().unwrap().upgrade().unwrap().call("count", "").await;
        }
        next.run(call).await
    }
}

#[test]
fn a_hook_can_hold_its_own_host_without_keeping_it_alive() {
    let s = Scratch::default();
    let handle = Arc::new(OnceLock::new());
    let host = s.toolkit("kit", "", "").builder().hook(CallsBack(Arc::clone(&handle))).build().unwrap();
    handle.set(host.downgrade()).unwrap();
    assert_eq!(ok(&host, "build", json!({})), "1");
    drop(host);
    assert!(handle.get().unwrap().upgrade().is_none());
    assert_eq!(Arc::strong_count(&handle), 1);
}
