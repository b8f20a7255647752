"""The package leaves its interpreter as it should be: threads, signals, exit and fork."""

import asyncio
import gc
import signal
import threading
import weakref

import pytest
import toolbay
from conftest import eventually


def test_the_gil_is_released_while_a_tool_runs(each):
    host = each.add("kit").host()
    results = []
    hanging = threading.Thread(target=lambda: results.append(host.call("stubborn", {"ms": 1000})))
    hanging.start()
    # It says how many ran as it began.
    eventually(lambda: host.call("stubborn", {"ms": 0}).text == "2" or results)
    assert not results or results[0].text == "2"
    hanging.join()


@pytest.mark.parametrize("options", ["", "user='u'", "on_progress=lambda _: None"])
def test_ctrl_c_cancels_a_call(each, options):
    script = f"""
        import os, signal, threading, time
        host = open_host()
        host.call("count")
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            host.call("hang", {options})
        except KeyboardInterrupt:
            while host.call("cancelled").text != "1":
                time.sleep(0.01)
            print("cancelled")
    """
    assert each.add("kit").run(script) == "cancelled"


def test_ctrl_c_inside_a_hook_or_an_event_loop_ends_the_program(root):
    hook = "hooks=[lambda call, next: next(call)]"
    say = "on_progress=lambda _: print('hanging', flush=True)"
    root.add("kit")
    for script in [
        f"open_host({hook}).call('hang', {say})",
        f"import asyncio; asyncio.run(open_host({hook}).acall('hang', {say}))",
    ]:
        with root.start(script) as process:
            while process.stdout.readline() not in ("hanging\n", ""):
                pass
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=30)[1].endswith("KeyboardInterrupt\n")


def test_cancelling_a_task_cancels_the_call(each):
    host = each.add("kit").host()

    async def main():
        hanging = asyncio.Event()
        task = asyncio.create_task(host.acall("hang", on_progress=lambda _: hanging.set()))
        await hanging.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    eventually(lambda: host.call("cancelled").text == "1")


def test_closing_a_host_ends_its_running_calls(each):
    host = each.add("kit").host()
    hanging, results = threading.Event(), []
    thread = threading.Thread(target=lambda: results.append(host.call("hang", on_progress=lambda _: hanging.set())))
    thread.start()
    assert hanging.wait(30)
    host.close()
    thread.join(30)
    assert results[0].is_error


def test_the_interpreter_exits_with_hosts_open_and_calls_running(each):
    script = """
        import asyncio, logging, threading
        logging.getLogger("toolbay").addHandler(logging.NullHandler())
        host = open_host(watch=True, on_change=print, services={"note": lambda *_: None})
        started = threading.Semaphore(0)
        options = {"on_progress": lambda _: started.release()}
        def busy():
            try:
                while True:
                    host.call("count")
                    host.emit("order.paid", 1)
            except toolbay.ClosedError:
                pass
        for work in [
            busy,
            lambda: host.call("hang", **options),
            lambda: host.call("stubborn", {"ms": 600000}, **options),
            lambda: asyncio.run(host.acall("hang", **options)),
        ]:
            threading.Thread(target=work, daemon=True).start()
        for _ in range(3):
            started.acquire()
        print("leaving")
    """
    assert each.add("kit").add("extension").run(script) == "leaving"


def test_a_host_made_after_fork_works_and_an_inherited_one_raises(each):
    script = """
        import asyncio, os, sys, warnings
        warnings.simplefilter("ignore")
        def works(host):
            assert host.call("twin").text == "sync"
            assert asyncio.run(host.acall("spawn", {"ms": 1})).text == "slept"
        inherited = open_host(watch=True)
        works(inherited)
        view = inherited.view(user="u")
        sys.stdout.flush()
        if (child := os.fork()) == 0:
            for use in [lambda: inherited.call("twin"), lambda: asyncio.run(view.acall("twin")), inherited.reload,
                        lambda: inherited.tools, lambda: inherited.emit("a"), lambda: inherited.install("math", yes=True)]:
                try:
                    use()
                except toolbay.ForkedError:
                    continue
                raise AssertionError("it did not raise")
            works(open_host())
            sys.exit()
        assert os.waitpid(child, 0)[1] == 0
        works(inherited)
        print("both work")
    """
    assert each.add("kit").run(script) == "both work"


def test_a_pool_of_forked_processes_works_while_the_parent_is_busy(each):
    script = """
        import multiprocessing, threading, warnings
        warnings.simplefilter("ignore")
        host = open_host(plugins=["math"])
        done = threading.Event()
        def busy():
            while not done.is_set():
                host.call("add", {"a": 1, "b": 1}, user="u")
        def add(number):
            with open_host(plugins=["math"]) as own:
                return int(own.call("add", {"a": number, "b": 1}).text)
        thread = threading.Thread(target=busy)
        thread.start()
        with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
            print(sum(pool.map(add, range(8), 1)))
        done.set()
    """
    assert each.run(script) == "36"


def test_it_works_inside_a_running_loop(each):
    async def agree(asked):
        await asyncio.sleep(0)
        return True

    async def cell():
        async with each.add("kit").host(on_confirm=agree) as host:
            return host.call("guarded").text, (await host.acall("guarded")).text, host.call("spawn", {"ms": 1}).text

    assert asyncio.run(cell()) == ("1", "2", "slept")


def test_an_unused_host_is_collected_with_its_threads(root):
    root.host()
    before = threading.active_count()
    host = toolbay.Host(root.path, watch=True, on_change=print, services={"a": print})
    gone = weakref.ref(host)
    del host
    gc.collect()
    assert gone() is None
    eventually(lambda: threading.active_count() <= before)


def test_a_program_ends_well_whatever_its_daemon_threads_are_in(each):
    script = """
        import contextlib, threading
        host = open_host(services={"a.b": print}, watch=True, on_change=lambda host: None)
        def call_for_ever():
            while True:
                with contextlib.suppress(toolbay.ClosedError):
                    host.call("count", {"a": 1}).structured
        threading.Thread(target=call_for_ever, daemon=True).start()
        print(host.call("repeat", {"text": "a", "times": 2}))
    """
    each.add("kit")
    assert {each.run(script) for _ in range(5)} == {"aa"}


def test_an_exit_function_can_still_wait_for_a_thread_that_calls(root):
    script = """
        import subprocess, sys
        program = '''
        import atexit, threading
        go, done = threading.Event(), threading.Event()
        atexit.register(lambda: (go.set(), done.wait()))
        import toolbay
        def last():
            go.wait()
            print(toolbay.Host(plugins=["math"]).call("add", {"a": 1, "b": 2}), flush=True)
            done.set()
        threading.Thread(target=last, daemon=True).start()
        '''
        subprocess.run([sys.executable, "-c", program], check=True)
    """
    assert root.run(script) == "3"
