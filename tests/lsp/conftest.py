import pytest

pytest.importorskip("pygls")

from lsp.client import running


@pytest.fixture(scope="session")
def one_server(tmp_path_factory):
    with running(tmp_path_factory.mktemp("workspace")) as editor:
        yield editor


@pytest.fixture
def editor(one_server, tmp_path):
    """The shared server, with no file open, in a folder of the test's own."""
    one_server.folder = tmp_path / "project"
    one_server.folder.mkdir()
    yield one_server
    for name in list(one_server.texts):
        one_server.close(name)
    assert not one_server.complaints


@pytest.fixture
def start_editor():
    return running


SHOP = """\
ptc: 1
name: shop
model: m
chat: true
input: {user: string}
context: {tenant: string}
types:
  Line: {sku: string, price: number}
  Order:
    status: enum<open | paid>
    note?: string "what the customer wrote"
    lines: list<Line>
namespaces: {sales: Orders and refunds.}
tools:
  get_order:
    description: Look up an order.
    effect: read
    namespace: sales
    args: {tenant: string, id: string}
    bind: {tenant: context.tenant}
    returns: Order
    error_when: result.note == "gone"
  get-rate:
    effect: read
    returns: {rate: number}
  refund:
    effect: write
    parameters:
      type: object
      properties: {amount: {type: number}, order: {type: string}}
      required: [amount, order]
stages:
  look:
    mode: program
    goal: Add up the orders.
    tools:
      get_order:
        allow: args.id == input.user
      get-rate:
    output: {total: number, count: integer}
    let:
      orders: calls.get_order[*].result
    computed:
      count: len(orders)
    ensure:
      right: output.total == sum(orders[*].lines[*].price)
    answer:
      template: The total is {output.total:.2f}.
    handoff:
      - when: output.total > 0
        to: pay
  pay:
    mode: direct
    goal: Refund.
    tools:
      refund:
        allow: small
        once_per: args.order
    let:
      small: args.amount <= stages.look.total
"""


@pytest.fixture
def shop():
    """Gives a contract in which one piece of text is replaced, or two."""

    def with_changes(*pairs):
        text = SHOP
        for old, new in zip(pairs[::2], pairs[1::2], strict=True):
            assert text.count(old) == 1, old
            text = text.replace(old, new)
        return text

    return with_changes
