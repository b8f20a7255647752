"""Hooks, confirmation, questions, progress, services, events and logs."""

import asyncio
import contextvars
import json
import logging
import queue
import sqlite3

import pytest
import toolbay
from conftest import eventually


@pytest.fixture(params=["blocking", "asyncio"])
def call(request):
    if request.param == "blocking":
        return toolbay.Host.call
    return lambda host, *arguments, **options: asyncio.run(host.acall(*arguments, **options))


def made_async(function):
    async def later(*arguments):
        await asyncio.sleep(0)
        return function(*arguments)

    return later


@pytest.fixture(params=["def", "async def"])
def kind(request):
    return made_async if request.param == "async def" else lambda function: function


def boom(*_):
    raise RuntimeError("boom")


def test_hooks_wrap_a_call_in_order_and_may_change_repeat_or_refuse_it(root, call):
    seen = []

    def outer(invocation, next):
        seen.append(invocation.tool.name)
        if invocation.user == "barred":
            return toolbay.Result.refused("Not you.")
        invocation.arguments["b"] *= 10
        return toolbay.Result(f"{next(invocation).text} {next(invocation).text}")

    async def inner(invocation, next):
        seen.append(invocation.arguments["b"])
        await asyncio.sleep(0)
        return await next(invocation)

    host = root.host(plugins=["math"], hooks=[outer, inner])
    assert call(host, "add", {"a": 2, "b": 4}).text == "42 42"
    assert seen == ["add", 40, 40]
    refused = call(host, "add", {"a": 2, "b": 4}, user="barred")
    assert (refused.failure, refused.text) == ("refused", "Not you.")


def test_a_hook_sees_nested_calls(each, call):
    seen = []

    def hook(invocation, next):
        seen.append(invocation.tool.name)
        return next(invocation)

    host = each.add("extension").host(plugins=["math"], hooks=[hook])
    assert call(host, "relay", {"name": "add", "arguments": {"a": 2, "b": 40}}).text == "42"
    assert seen == ["relay", "add"]


def test_confirmation(root, call, kind):
    host = root.add("kit").host()
    waiting = call(host, "guarded", {"what": "x"})
    assert (waiting.failure, waiting.pending.kind, waiting.pending.arguments) == (
        "pending",
        "confirmation",
        {"what": "x"},
    )
    assert call(host, "guarded", on_confirm=kind(lambda asked: False)).failure == "refused"
    assert "True or False" in call(host, "guarded", on_confirm=kind(lambda asked: "no")).text
    assert call(host, "guarded", on_confirm=kind(lambda asked: asked.tool.title == "Guarded count")).text == "1"
    assert call(host, "guarded", confirmed=True).text == "2"
    assert call(root.host(on_confirm=kind(lambda asked: True)), "guarded").text == "1"


def test_questions_and_the_users_own_fields(each, call, kind):
    def answer(question):
        assert question.user == "u17"
        return {"initials": "ab"} if question.tool.name == "sign" else {"why": question.message, "days": "3"}

    host = each.add("extension").host(on_ask=kind(answer))
    assert call(host, "why", user="u17").text == "run 1, Why? Some(3)"
    assert call(host, "sign", user="u17").text == "ab"
    for tool in ["why", "sign"]:
        assert "declined" in call(host, tool, on_ask=kind(lambda question: None)).text


def test_the_users_fields_can_be_given_later(root):
    host = root.add("kit").host()
    assert list(host.call("login", {"name": "a"}).pending.schema["properties"]) == ["pin"]
    assert host.call("login", {"name": "a"}, user_input={"pin": "1"}).text == "a:1"


def test_progress_comes_before_the_result(each, call, kind):
    reports = []
    assert call(each.add("kit").host(), "build", on_progress=kind(reports.append)).text == "one"
    assert reports == [toolbay.Progress(0.0, None, "started")]


def test_services_know_their_caller(each, call, kind):
    def get(caller, given):
        if given is None:
            raise LookupError("there is no such order")
        return {"asked": given, "by": [caller.toolkit, caller.tool, caller.user, caller.values]}

    host = each.add("extension").host(services={"orders.get": kind(get)})
    result = call(host, "app", {"name": "orders.get", "input": 2**63}, user="u17", values={"plan": "gold"})
    assert result.structured == {"asked": 2**63, "by": ["extension", "app", "u17", {"plan": "gold"}]}
    assert "there is no such order" in call(host, "app", {"name": "orders.get"}).text


def test_a_blocking_calls_service_runs_on_its_thread_and_an_awaited_one_on_its_loop(root):
    database = sqlite3.connect(":memory:")
    request = contextvars.ContextVar("request")

    async def on_loop(caller, given):
        return [id(asyncio.get_running_loop()), request.get()]

    services = {
        "orders.sql": lambda *_: [database.execute("select 42").fetchone()[0], request.get()],
        "orders.loop": on_loop,
    }
    host = root.add("extension").host(services=services)

    async def main():
        request.set("r1")
        assert host.call("app", {"name": "orders.sql"}).text == '[42,"r1"]'
        result = await host.acall("app", {"name": "orders.loop"})
        assert json.loads(result.text) == [id(asyncio.get_running_loop()), "r1"]

    asyncio.run(main())
    database.close()


def test_events_reach_a_listener_which_may_use_a_service(each, kind):
    notes = queue.Queue()
    host = each.add("extension").host(services={"note": kind(lambda caller, note: notes.put(note))})
    for number in range(20):
        host.emit("order.paid", {"id": number})
    assert [notes.get(timeout=30)[2]["id"] for _ in range(20)] == list(range(20))
    assert host.lost_events("extension") == 0


def test_an_exception_in_a_callback_fails_that_call_only(root, call, kind, caplog):
    def hook(invocation, next):
        return boom() if invocation.user == "hook" else next(invocation)

    host = root.add("kit").add("extension").host(hooks=[hook], services={"orders.get": kind(boom)})
    failed = [
        call(host, "count", user="hook"),
        call(host, "guarded", on_confirm=kind(boom)),
        call(host, "why", on_ask=kind(boom)),
        call(host, "sign", on_ask=kind(boom)),
        call(host, "hang", on_progress=kind(boom)),
        call(host, "app", {"name": "orders.get"}),
    ]
    for result in failed:
        assert result.is_error and "boom" in result.text, result
    assert call(host, "count").text == "1"
    assert sum(bool(record.exc_info) for record in caplog.records) == 5


def test_a_callback_may_call_the_host(root, call):
    host = root.add("extension").host(
        plugins=["math"], services={"orders.sum": lambda caller, given: int(host.call("add", given).text)}
    )
    assert call(host, "app", {"name": "orders.sum", "input": {"a": 2, "b": 40}}).text == "42"


def test_many_awaited_calls_with_a_sync_hook_do_not_wait_for_each_other(root):
    host = root.add("kit").host(hooks=[lambda invocation, next: next(invocation)])

    async def main():
        return await asyncio.gather(*(host.acall("spawn", {"ms": 50}) for _ in range(200)))

    assert {result.text for result in asyncio.run(main())} == {"slept"}


def test_a_plugins_log_arrives_in_logging(each, caplog):
    each.add("kit").host(config={"kit": {"note": "100%s"}}).call("leak")
    eventually(lambda: any("the note is 100%s" in record.getMessage() for record in caplog.records))
    record = next(record for record in caplog.records if "the note is" in record.getMessage())
    assert (record.name, record.levelno) == ("toolbay.plugin.kit", logging.WARNING)
    assert record.root == str(each.path)


def test_an_awaited_hook_may_give_up_on_next_or_run_several(root):
    async def hook(invocation, next):
        if invocation.tool.name == "spawn":
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(next(invocation), 0.05)
            invocation.arguments = {"ms": 0, "panic": False}
            return await next(invocation)
        results = await asyncio.gather(next(invocation), next(invocation))
        return toolbay.Result(" ".join(sorted(result.text for result in results)))

    host = root.add("kit").host(hooks=[hook])
    assert asyncio.run(host.acall("spawn", {"ms": 600000, "panic": True})).text == "slept"
    assert asyncio.run(host.acall("count")).text == "1 2"


def test_a_callback_that_is_cancelled_or_exhausted_fails_its_call(root, call):
    async def cancelled(_):
        raise asyncio.CancelledError

    host = root.add("kit").host()
    assert "cancelled" in call(host, "guarded", on_confirm=cancelled).text
    assert "StopIteration" in call(host, "guarded", on_confirm=lambda _: next(iter([]))).text
    for wrong in ["7", {"pin": b"7"}]:
        assert "TypeError" in call(host, "login", {"name": "a"}, on_ask=lambda _, wrong=wrong: wrong).text


def test_a_blocking_call_in_a_loop_does_not_hold_up_a_service_outside_the_call(root):
    async def cell():
        host = root.add("extension").host(services={"orders.get": made_async(lambda *_: 1)})
        return host.call("app_detached", {"name": "orders.get"}, timeout=20).text

    assert asyncio.run(cell()) == "1"


def test_a_call_returns_when_it_times_out_among_nested_calls_that_are_in_a_hook(root):
    root.add("kit").add("script", "timeout = 1\nconfig.tools = ['hang']")
    script = """
        host = open_host(hooks=[lambda call, next: next(call)])
        print(host.call("run_script", {"code": "await Promise.all([1, 2, 3].map(() => tools.hang({})))"}).is_error)
    """
    assert root.run(script) == "True"
