import pytest

from support import compiled

CHAT = """
ptc: 1
name: help
chat: true
context: {tenant: string}
tools:
  find: {effect: read, args: {tenant: string, id: string}, bind: {tenant: context.tenant}, returns: {open: boolean}}
  close: {effect: write, args: {id: string}}
stages:
  reply:
    mode: direct
    goal: Help.
    tools:
      close:
        allow: mentions(chat.message, args.id) and args.id in chat.calls.find[*].args.id
        once_per: args.id
    unchecked: [calls.close]
"""


def test_rules_read_the_chat_and_the_calls_to_any_tool():
    found = compiled(CHAT)
    assert (found.diagnostics, found.contract.chat_tools) == ([], {"find"})
    stage = found.contract.stages["reply"]
    assert "`chat.calls.t`" in stage.spec.prompt and "the user's last message" in stage.spec.prompt
    calls = [{"args": {"tenant": "north", "id": "T-1"}, "result": {"open": True}}]
    assert stage.uses["close"].allow.test(
        {"args": {"id": "T-1"}, "chat.message": "Close T-1.", "chat.calls.find": calls}
    )


def test_the_model_is_not_shown_a_bound_argument_of_an_earlier_turn():
    stage = compiled(CHAT + "    ensure: {none: 'chat.calls.find == []'}").contract.stages["reply"]
    reason = stage.ensure["none"].objection({"chat.calls.find": [{"args": {"tenant": "north", "id": "T-1"}}]})
    assert "north" in reason.full and "north" not in reason.public


@pytest.mark.parametrize(
    ("old", "new", "code", "help"),
    [
        ("chat: true", "chat: false", "unknown-name", "chat: true"),
        ("chat: true", "chat: {budget: {turn: 3}}", "unknown-key", "`turns`"),
        ("chat: true", "chat: sometimes", "invalid-value", ""),
        ("chat.message,", "chat.mesage,", "unknown-field", "`message`"),
        ("calls.find", "calls.fnd", "unknown-tool", "`find`"),
        ("once_per: args.id", "once_per: chat.message", "unknown-name", "`args` alone"),
        ("goal: Help.", "goal: Help.\n    let: {chat: '1'}", "invalid-name", ""),
        ("[calls.close]", "[calls.close, done]\n    output: {done: boolean}", "no-answer", "template"),
    ],
)
def test_mistakes(old, new, code, help):
    first = compiled(CHAT.replace(old, new)).diagnostics[0]
    assert first.code == code and help in (first.help or "")


def test_outside_a_chat_the_name_is_free():
    rules = "{a: 'len(chat) == 1', b: 'all(chat for chat in [true])'}"
    stage = f"{{mode: direct, goal: Go., let: {{chat: '[1]'}}, ensure: {rules}}}"
    assert compiled(f"ptc: 1\nname: x\nstages: {{s: {stage}}}").contract
