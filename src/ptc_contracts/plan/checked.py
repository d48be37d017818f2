"""A plan with its schemas ready and its expressions type-checked: what the guard and the emitters work from."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..events import ToolCall
from ..expr.check import Absent, Checker, Environment, Family
from ..expr.compare import conflict
from ..expr.functions import MENTIONABLE, Expected
from ..expr.rule import Rule
from ..expr.typed import Typed, overlap
from ..schema import refs, types
from ..schema.shape import Shape
from ..schema.types import Origin, Type, list_of, object_of
from ..util import jsondata
from ..util.diagnostics import Finding, suggest
from ..util.jsondata import Json, KeyPath
from . import chat, computed, grounding, template
from .graph import Graph
from .model import Plan, Stage, Tool, Use

Report = Callable[[Finding], None]
Roots = dict[str, Type | Family | Absent]

_ELSEWHERE = {
    "input": "`error_when` sees only `result` and `args`",
    "context": "`error_when` sees only `result` and `args`",
    "args": "`args` is the call being judged, in `allow`, `approval` and `once_per`; elsewhere use `calls.<tool>`",
    "calls": "`calls` exists in a stage's `allow`, `approval`, `computed`, `ensure`, `answer` and `handoff`",
    "errors": "`errors` exists in a stage's `allow`, `approval`, `computed`, `ensure`, `answer` and `handoff`",
    "output": "`output` exists once the calls are over, in a stage that declares one",
    "answer": "`answer` exists in `answer.ensure`, and in the `ensure` and `handoff` of a direct stage",
    "stages": "`stages` exists in a stage's rules",
    "result": "`result` exists in `error_when`; elsewhere use `calls.<tool>[*].result`",
}
ROOT_NAMES = frozenset(_ELSEWHERE)
_NO_ROOTS: Roots = {
    name: Absent("unknown-name", f"`{name}` has no value here", why) for name, why in _ELSEWHERE.items()
}
_ERROR = object_of({"code": types.STRING, "message": types.STRING})

_MOST_REPEATED_OUTPUTS = 64
_OUTPUTS_AS_IN_PROMPT = {
    "type": "object",
    "additionalProperties": True,
    "description": "Each earlier stage's output, by name. `Data` in the instructions gives their types.",
}


class CheckedTool:
    def __init__(self, name: str, spec: Tool, host: Roots, report: Report) -> None:
        self.name, self.spec = name, spec
        self.is_write, self.is_hosted = spec.effect == "write", spec.is_hosted
        self.is_remembered = not (spec.repeatable or self.is_hosted)
        self.server = str(spec.options.get("server_label", name)) if spec.kind == "mcp" else None
        self.args = Shape(spec.parameters, from_model=True)
        """What the handler takes."""
        self.offered = Shape(_without(spec.parameters, spec.bind), from_model=True) if spec.bind else self.args
        """What the model sends."""
        self.returns = None if spec.returns is None else Shape(spec.returns, from_model=False)
        self.environments: dict[KeyPath, Environment] = {}
        """What each expression can read, by its path in the contract."""
        self.bind = {argument: self._bound(argument, host, report) for argument in spec.bind}
        self.error_when = None
        if spec.error_when is not None:
            roots = _NO_ROOTS | {"result": self.result_type, "args": self.args.type}
            path = ("tools", name, "error_when")
            self.environments[path] = Environment(roots)
            typed = Checker(self.environments[path], report).test(spec.error_when, path)
            self.error_when = Rule(typed, spec.error_when)

    @property
    def result_type(self) -> Type:
        return self.returns.type if self.returns else types.STRING if self.server else types.ANY

    @cached_property
    def text_argument(self) -> str | None:
        """The name under which a custom tool's text reaches its handler."""
        fields = self.offered.type.fields or {}
        return next((name for name, type in fields.items() if len(fields) == 1 and type.kinds <= types.TEXTS), None)

    def arguments_from(self, call: ToolCall) -> Any:
        """Raises `ValueError`."""
        if call.kind == "custom":
            return {self.text_argument: call.arguments}
        args = jsondata.loads(call.arguments)
        if self.server and not self.spec.upstream:
            return {"name": call.tool, "arguments": args}
        return self.offered.as_declared(args)

    def result_from(self, text: str) -> Any:
        """A result that is known only by the text which the model got."""
        try:
            value = text if self.server and not self.returns else jsondata.loads(text)
        except ValueError:
            return text
        if self.returns is None:
            return value
        value = self.trimmed(self.returns.as_declared(value if self.returns.wrapped else self.trimmed(value)))
        return text if not self.returns.validator.accepts(value) and self.returns.validator.accepts(text) else value

    def cut_short(self, result: Any) -> str | None:
        """Why a write's result does not show that it was finished."""
        parts = result if self.is_write and self.spec.kind == "shell" and isinstance(result, list) else ()
        return (
            "a command timed out" if any(isinstance(e, dict) and e.get("exit_code", 0) is None for e in parts) else None
        )

    def trimmed(self, result: Any) -> Any:
        """A result without the fields that its type does not declare, unless the type allows others."""
        returns = self.returns
        if returns is None or (returns.is_closed and returns.validator.accepts(result)):
            return result
        trimmed = returns.mapper.trim(result)
        return trimmed if returns.validator.accepts(trimmed) else returns.mapper.restore(trimmed)

    def _bound(self, argument: str, host: Roots, report: Report) -> Rule:
        path, source = ("tools", self.name, "bind", argument), self.spec.bind[argument]
        self.environments[path] = Environment(_NO_ROOTS | host)
        typed = Checker(self.environments[path], report).check(source, path)
        fields = self.args.type.fields or {}
        if argument in fields:
            if found := conflict(fields[argument], typed.type):
                message = f"`{argument}` is `{fields[argument]}`, but this is `{typed.type}`"
                report(Finding(found.code, message, path, found.help))
        elif "error" not in self.args.type.kinds:
            help = f"declare it under `args`; {suggest(argument, fields, 'arguments') or 'there are none yet'}"
            report(Finding("unknown-field", f"`{self.name}` has no argument `{argument}`", path, help, on_key=True))
        return Rule(typed, source)


def _without(schema: Json, names: Collection[str]) -> Json:
    properties = {name: part for name, part in schema.get("properties", {}).items() if name not in names}
    return schema | {"properties": properties, "required": [n for n in schema.get("required", ()) if n not in names]}


class CheckedUse(Struct, frozen=True):
    tool: CheckedTool
    spec: Use
    allow: Rule | None
    once_per: Rule | None
    approval: Rule | bool


class CheckedStage:
    def __init__(self, contract: CheckedPlan, name: str, report: Report) -> None:
        self.name, self.contract, self._report = name, contract, report
        self.spec: Stage = contract.plan.stages[name]
        self.is_program = self.spec.mode == "program"
        self.output = contract.outputs.get(name)
        """The whole output, as rules, later stages and the host see it."""
        self.asked = self.output
        """The part of the output that the model gives: all but the computed fields."""
        if self.output and self.spec.computed:
            self.asked = Shape(_without(self.output.schema, self.spec.computed), from_model=True)
        self.unchecked_tools = frozenset(tool for tool in self.spec.tools if f"calls.{tool}" in self.spec.unchecked)
        """The tools whose calls the model may choose freely."""
        before = contract.graph.before.get(name, contract.outputs)
        self.earlier = sorted(contract.outputs.keys() & before, key=contract.order.__getitem__)
        """The stages whose output this one may read."""
        self.environments: dict[KeyPath, Environment] = {}
        """What each expression can read, by its path in the contract. All `let`s share the path of their mapping."""
        self._tools = {tool: contract.tools[tool] for tool in self.spec.tools if tool in contract.tools}
        self.secrets = _secrets(contract.tools if contract.chat else self._tools)
        self._roots = _NO_ROOTS | contract.host | {"stages": self._stages()}
        self._ledger: Roots = {"calls": self._family("result"), "errors": self._family("error")}
        if contract.chat:
            self._roots["chat"], self._ledger["chat"] = chat.NOT_HERE, contract.chat
        self.uses = {tool: self._use(self._tools[tool]) for tool in self._tools}

        outcome: Roots = self._ledger | ({"output": self.output.type} if self.output else {})
        with_answer = self._checker(outcome | {"answer": types.STRING})
        without_answer = self._checker(outcome)
        final = without_answer if self.is_program else with_answer
        fields = {
            field: self._value(without_answer, text, "computed", field) for field, text in self.spec.computed.items()
        }
        self.computed = computed.in_order(fields, self.output, ("stages", name, "computed"), report)
        """In the order in which they must be computed."""
        self.ensure = {rule: self._test(final, text, "ensure", rule) for rule, text in self.spec.ensure.items()}
        self.handoff = [
            (None if each.when is None else self._test(final, each.when, "handoff", index, "when"), each.to)
            for index, each in enumerate(self.spec.handoff)
        ]
        answer = self.spec.answer
        self.mention = [
            self._value(with_answer, text, "answer", "mention", index, expected=MENTIONABLE)
            for index, text in enumerate(answer.mention if answer else ())
        ]
        self.answer_ensure = {
            rule: self._test(with_answer, text, "answer", "ensure", rule)
            for rule, text in (answer.ensure if answer else {}).items()
        }
        self.template = None if answer is None or answer.template is None else self._template(answer.template, outcome)
        self.sources = None
        """The expressions of `answer.sources`, if it lists any."""
        if isinstance(listed := self.spec.answer_sources, tuple):
            self.sources = [self._value(without_answer, text, "answer", "sources", i) for i, text in enumerate(listed)]
        self._check_unused_lets(outcome)

    def use_of(self, call: ToolCall) -> CheckedUse | None:
        if call.kind in ("function", "custom"):
            use = self.uses.get(call.tool)
            return use if use and use.tool.spec.kind == call.kind else None
        found = self._unnamed
        return found.get((call.kind, call.namespace, call.tool)) or found.get((call.kind, call.namespace, None))

    @property
    def runs_locally(self) -> bool:
        """Whether the stage has programs, and they run in this package's sandbox."""
        return self.is_program and self.spec.runtime == "local"

    @cached_property
    def _unnamed(self) -> dict[tuple[str, str | None, str | None], CheckedUse]:
        """The tools that the API does not know by their name in the contract."""
        return {
            (use.tool.spec.kind, use.tool.server, name): use
            for use in self.uses.values()
            for name in use.tool.spec.options.get("allowed_tools")
            or [use.tool.spec.upstream if use.tool.server else None]
        }

    @property
    def may_be_silent(self) -> bool:
        """Whether the stage owes neither an output nor an answer."""
        return self.output is None and self.spec.answer is None

    @property
    def may_look(self) -> bool:
        """Whether a program may emit `{"look": …}` in place of an output. It cannot if that could be the output."""
        is_ambiguous = self.asked is not None and "look" in (self.asked.type.fields or ())
        return self.is_program and bool(self.unchecked_tools) and not is_ambiguous

    @property
    def computes_from_secrets(self) -> bool:
        touched = {origin for rule in self.computed.values() for origin in rule.typed.touches()}
        return any(overlap(origin, secret) for origin in touched for secret in self.secrets)

    @property
    def delivers_message(self) -> bool:
        """Whether the model's final message is the stage's answer, and not its output or dropped for a template."""
        is_prose = self.is_program or self.output is None or self.spec.answer is not None
        return is_prose and self.template is None

    @property
    def unseen_tools(self) -> list[str]:
        """The tools that show the model more than they show the guard."""
        return [name for name, use in self.uses.items() if use.tool.spec.kind in grounding.UNSEEN_KINDS]

    @property
    def takes_any_source(self) -> bool:
        return self.spec.answer_sources == "any" or (self.sources is None and bool(self.unseen_tools))

    @property
    def is_grounded(self) -> bool:
        """Whether each figure of the model's final message must have a source."""
        return self.delivers_message and not self.takes_any_source

    @cached_property
    def unverified(self) -> list[Origin]:
        """The paths in the output that are taken on the model's word."""
        return grounding.unverified_paths(self.output.type, self.spec.unchecked, self.computed) if self.output else []

    @cached_property
    def holes(self) -> list[Rule]:
        return [part.rule for part in self.template or () if isinstance(part, template.Hole)]

    @cached_property
    def worded_holes(self) -> list[Rule]:
        """The template's holes that give text or numbers from the unverified part of an output."""
        outputs: dict[Origin, CheckedStage] = {("stages", name): self.contract.stages[name] for name in self.earlier}
        outputs["output",] = self
        return [
            hole
            for hole in self.holes
            if any(stage._is_unverified_in(hole.typed, root) for root, stage in outputs.items())
        ]

    def _is_unverified_in(self, hole: Typed, root: Origin) -> bool:
        """`root` is where the hole finds this stage's output."""
        if not self.output or not self.unverified:
            return False
        if hole.type.may_be("list", *types.TEXTS):
            return grounding.is_unverified(hole, self.unverified, root)
        return grounding.is_made_of_unchecked(hole, self.spec, self.output.type, self.computed, root)

    @cached_property
    def own_text(self) -> list[Any]:
        """What the contract itself says about this stage and its tools, as a source of figures."""
        return grounding.own_text(self.contract.plan, self.name, self.rules())

    def reads(self, *origin: str) -> bool:
        """Whether any rule reads the data at this path, or a part of it."""
        return any(overlap(read, origin) for read in self._touched)

    @cached_property
    def _touched(self) -> set[Origin]:
        return {read for rule in self.rules() for read in rule.typed.touches()}

    def rules(self) -> Iterator[Rule]:
        """Every expression that decides something. The holes of a template and the sources decide nothing."""
        yield from self.computed.values()
        for use in self.uses.values():
            yield from (rule for rule in (use.allow, use.once_per, use.approval) if isinstance(rule, Rule))
        yield from (*self.ensure.values(), *self.mention, *self.answer_ensure.values())
        yield from (when for when, _ in self.handoff if when)

    def expressions(self) -> Iterator[Rule]:
        yield from (*self.rules(), *self.holes, *(self.sources or ()))

    @cached_property
    def given(self) -> Shape:
        """What the stage starts from, which is also the result of `stage_input()`."""
        definitions: Json = {}
        outputs = {
            name: self.contract.outputs[name].embedded(f"stage{index}", definitions)
            for index, name in enumerate(self.earlier)
        }
        return self._with_input(refs.record(outputs), definitions)

    @property
    def has_many_earlier(self) -> bool:
        return len(self.earlier) > _MOST_REPEATED_OUTPUTS

    @cached_property
    def given_in_definition(self) -> Shape:
        """`given` for the definition of `stage_input`. The prompt has all its types, so many are not said twice."""
        return self._with_input(_OUTPUTS_AS_IN_PROMPT, {}) if self.has_many_earlier else self.given

    def _with_input(self, outputs: Json, definitions: Json) -> Shape:
        properties = {"input": self.contract.input.embedded("input", definitions), "stages": outputs}
        return Shape(refs.record(properties, definitions), from_model=False)

    def _checker(self, roots: Roots, report: Report | None = None) -> Checker:
        environment = Environment(self._roots | roots, self.spec.let, ("stages", self.name, "let"))
        return Checker(environment, report or self._report)

    def _test(self, checker: Checker, source: str, *path: str | int) -> Rule:
        return Rule(checker.test(source, self._placed(checker, *path)), source, self.secrets)

    def _value(self, checker: Checker, source: str, *path: str | int, expected: Expected | None = None) -> Rule:
        return Rule(checker.check(source, self._placed(checker, *path), expected), source, self.secrets)

    def _placed(self, checker: Checker, *steps: str | int) -> KeyPath:
        """The whole path of an expression, under which its environment is kept."""
        path = ("stages", self.name, *steps)
        self.environments[path] = checker.environment
        return path

    def _template(self, text: str, outcome: Roots) -> template.Template:
        findings: list[Finding] = []
        checker = self._checker(outcome, findings.append)
        path = self._placed(checker, "answer", "template")

        def check(source: str, start: int) -> Rule:
            rule = Rule(checker.check(source, path), source, self.secrets)
            while findings:
                found = findings.pop()
                if found.path == path and found.within:
                    found = replace(found, within=(start + found.within[0], start + found.within[1]))
                self._report(found)
            return rule

        return template.parse(text, check, lambda mistake: self._report(mistake.at(path)))

    def _use(self, tool: CheckedTool) -> CheckedUse:
        spec = self.spec.tools[tool.name]
        path: KeyPath = ("tools", tool.name)
        checker = self._checker(self._ledger | {"args": tool.args.type})
        fixed = {"always": True, "never": False}.get(spec.approval)
        return CheckedUse(
            tool,
            spec,
            None if spec.allow is None else self._test(checker, spec.allow, *path, "allow"),
            None
            if spec.once_per is None
            else self._value(self._checker({"args": tool.args.type}), spec.once_per, *path, "once_per"),
            self._test(checker, spec.approval, *path, "approval") if fixed is None else fixed,
        )

    def _check_unused_lets(self, outcome: Roots) -> None:
        """A `let` is checked wherever it is used. This finds the mistakes in the others."""
        checker = self._checker(outcome | {"answer": types.STRING, "args": types.ERROR})
        self._placed(checker, "let")
        for name in self.spec.let:
            checker.let(name)

    def _family(self, outcome: str) -> Family:
        def absent(tool: str) -> Absent | None:
            if tool in self.spec.tools:
                return None
            help = suggest(tool, self.spec.tools, "tools of this stage")
            if tool in self.contract.tools:
                help = "a stage sees only its own calls; pass the data on through an earlier stage's `output`"
            return Absent("unknown-tool", f"this stage has no tool `{tool}`", help)

        return Family(_rows(self._tools, outcome), absent)

    def _stages(self) -> Family:
        contract = self.contract

        def absent(name: str) -> Absent:
            if name not in contract.plan.stages:
                return Absent("unknown-stage", f"no stage is named `{name}`", suggest(name, contract.order, "stages"))
            if name not in contract.outputs:
                return Absent("unknown-field", f"stage `{name}` has no output", "declare its `output`")
            help = "use `output`" if name == self.name else "a stage may read those that pass before it on every path"
            return Absent("stage-not-run", f"stage `{name}` has not always passed before `{self.name}`", help)

        return Family({name: contract.outputs[name].type for name in self.earlier}, absent)


def _rows(tools: dict[str, CheckedTool], outcome: str) -> dict[str, Type]:
    """For each tool, the type of the list of its calls that have a `result`, or an `error`."""
    return {
        name: list_of(object_of({"args": tool.args.type, outcome: _ERROR if outcome == "error" else tool.result_type}))
        for name, tool in tools.items()
    }


def _secrets(tools: dict[str, CheckedTool]) -> list[Origin]:
    """Where the values lie that the model must not see: the context and all bound arguments."""
    secrets: list[Origin] = [("context",)]
    for name, tool in tools.items():
        for argument in tool.bind:
            secrets += [("args", argument), *((root, name, "*", "args", argument) for root in ("calls", "errors"))]
    return secrets


class CheckedPlan:
    def __init__(self, plan: Plan, report: Report) -> None:
        """Mistakes go to `report`. A plan that had any must not be run."""
        self.plan = plan
        self.graph = Graph(plan)
        self.order = {name: index for index, name in enumerate(plan.stages)}
        self.input = Shape(plan.input, from_model=False)
        self.context = Shape(plan.context, from_model=False)
        self.host: Roots = {"input": self.input.type, "context": self.context.type}
        self.outputs = {n: Shape(s.output, from_model=True) for n, s in plan.stages.items() if s.output is not None}
        self.has_deferred = any(tool.defer for tool in plan.tools.values())
        self.has_pins = any(stage.program is not None for stage in plan.stages.values())
        self.has_programs = any(stage.mode == "program" for stage in plan.stages.values())
        self.tools = {name: CheckedTool(name, tool, self.host, report) for name, tool in plan.tools.items()}
        self.chat = chat.family(_rows(self.tools, "result")) if plan.chat else None
        report = report if plan.chat else chat.with_hint(report)
        self.stages = {name: CheckedStage(self, name, report) for name in plan.stages}
        self.chat_tools = chat.tools_read(rule for stage in self.stages.values() for rule in stage.expressions())
        """The tools whose calls in earlier turns some expression reads."""
        used = {name: use.tool for stage in self.stages.values() for name, use in stage.uses.items()}
        self.used_with_options = [tool for tool in used.values() if tool.spec.options]
