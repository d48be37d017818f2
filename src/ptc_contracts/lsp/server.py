"""The protocol: each request is answered from the compiler's analysis of the text that the editor holds."""

from __future__ import annotations

import asyncio
import gc
import sys
from pathlib import Path

from lsprotocol import types as lsp
from pygls import uris
from pygls.lsp.server import LanguageServer

from .. import __version__
from ..compiler.pipeline import analyse
from ..errors import InputError
from ..util.diagnostics import Diagnostic
from ..util.markdown import fenced
from . import cursor, in_yaml, mending, outline
from .fixes import fixes
from .names import Name, NameKind
from .positions import Positions
from .workspace import Buffer, Project, real

_PAUSE = 0.015
"""Seconds from a change to the check, in which further changes and a request for completion go first."""
_MOST_FIXED = 5
"""Trying a fix runs the compiler, so a selection over many diagnostics gets the fixes of the first ones."""
_ITEM_KINDS: dict[NameKind, lsp.CompletionItemKind] = {
    "key": lsp.CompletionItemKind.Property,
    "value": lsp.CompletionItemKind.EnumMember,
    "type": lsp.CompletionItemKind.Struct,
    "tool": lsp.CompletionItemKind.Method,
    "stage": lsp.CompletionItemKind.Class,
    "field": lsp.CompletionItemKind.Field,
    "variable": lsp.CompletionItemKind.Variable,
    "function": lsp.CompletionItemKind.Function,
    "keyword": lsp.CompletionItemKind.Keyword,
    "file": lsp.CompletionItemKind.File,
}


class ContractServer(LanguageServer):
    def __init__(self) -> None:
        # The compiler reads a whole file anyway, and with whole texts no edit can be applied at the wrong column.
        super().__init__("ptcc", __version__, lsp.TextDocumentSyncKind.Full)
        self.project = Project()
        self.was_shut_down = False
        self._published: dict[str, tuple[int | None, list[lsp.Diagnostic]]] = {}
        self._next_check: asyncio.TimerHandle | None = None

    @property
    def positions(self) -> Positions:
        return Positions(self.workspace.position_codec)

    def buffer(self, uri: str) -> Buffer | None:
        return self.project.buffers.get(real(_path(uri)))

    def uri(self, file: str) -> str:
        buffer = self.project.buffers.get(real(file))
        return buffer.uri if buffer else Path(file).resolve().as_uri()

    def cancel_check(self) -> None:
        if self._next_check:
            self._next_check.cancel()

    def check_soon(self) -> None:
        self.cancel_check()
        self._next_check = asyncio.get_running_loop().call_later(_PAUSE, self._publish)

    def _publish(self) -> None:
        """Send the diagnostics of each file that has changed, or whose diagnostics have."""
        belonging = {each.uri: self.project.contracts_of(each.path) for each in self.project.buffers.values()}
        found: dict[str, dict[object, lsp.Diagnostic]] = {uri: {} for uri in belonging if belonging[uri]}
        for contract in dict.fromkeys(each for contracts in belonging.values() for each in contracts):
            diagnostics = self.project.analysis(contract).diagnostics
            file_uris = {file: self.uri(file) for file in {each.span.file for each in diagnostics}}
            for each in diagnostics:
                in_file = found.setdefault(file_uris[each.span.file], {})
                in_file[each.span.start, each.message] = self.shown(each)
        published = {}
        for uri in dict.fromkeys([*self._published, *found]):
            version, shown = buffer.version if (buffer := self.buffer(uri)) else None, [*found.get(uri, {}).values()]
            if self._published.get(uri) != (version, shown):
                self.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, shown, version))
            if uri in found:
                published[uri] = version, shown
        self._published = published

    def shown(self, diagnostic: Diagnostic) -> lsp.Diagnostic:
        is_error = diagnostic.severity == "error"
        return lsp.Diagnostic(
            self.positions.range(diagnostic.span),
            diagnostic.message + (f"\nhelp: {diagnostic.help}" if diagnostic.help else ""),
            lsp.DiagnosticSeverity.Error if is_error else lsp.DiagnosticSeverity.Warning,
            diagnostic.code,
            source="ptcc",
        )

    def names_at(
        self, uri: str, position: lsp.Position, *, is_typing: bool = False
    ) -> tuple[list[Name], str, lsp.Range] | None:
        """The names that can stand at a position, the one that is written there, and its range."""
        if (buffer := self.buffer(uri)) is None:
            return None
        offset = self.positions.offset(buffer.text, position)
        try:
            place = cursor.find(self.project, buffer.path, offset, is_typing=is_typing)
        except InputError:  # The file is too large, which a diagnostic says.
            return None
        choices = place and in_yaml.choices(place)
        if not place or not choices:
            return None
        start, end = (offset + index - place.index for index in (choices.start, choices.end - place.has_placeholder))
        if start < 0 or "\n" in buffer.text[start:end]:
            return None
        return choices.names, buffer.text[start:end], self.positions.between(buffer.text, start, end)

    def name_at(self, uri: str, position: lsp.Position) -> tuple[Name, lsp.Range] | None:
        if (found := self.names_at(uri, position)) is None:
            return None
        names, written, range = found
        return next(((name, range) for name in names if name.text == written), None)


def _path(uri: str) -> Path:
    """A buffer that was never saved has a URI such as `untitled:1`, which then serves as its name."""
    return Path(uris.to_fs_path(uri) or uri)


def initialized(server: ContractServer, params: lsp.InitializedParams) -> None:
    folders = [each.uri for each in server.workspace.folders.values()] or [server.workspace.root_uri]
    server.project.folders = [_path(uri) for uri in folders if uri]
    workspace = server.client_capabilities.workspace
    if workspace and workspace.did_change_watched_files and workspace.did_change_watched_files.dynamic_registration:
        watchers = lsp.DidChangeWatchedFilesRegistrationOptions([lsp.FileSystemWatcher("**/*.{yaml,yml,js}")])
        watching = lsp.Registration("files", lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES, watchers)
        server.client_register_capability(lsp.RegistrationParams([watching]))


def opened(server: ContractServer, params: lsp.DidOpenTextDocumentParams) -> None:
    file = params.text_document
    buffer = server.project.buffers[real(_path(file.uri))] = Buffer(file.uri, _path(file.uri))
    buffer.update(file.text, file.version)
    server.check_soon()


def changed(server: ContractServer, params: lsp.DidChangeTextDocumentParams) -> None:
    if (buffer := server.buffer(params.text_document.uri)) and params.content_changes:
        buffer.update(params.content_changes[-1].text, params.text_document.version)
        server.check_soon()


def closed(server: ContractServer, params: lsp.DidCloseTextDocumentParams) -> None:
    server.project.buffers.pop(real(_path(params.text_document.uri)), None)
    disk_changed(server, params)


def disk_changed(server: ContractServer, params: object) -> None:
    server.project.forget_disk()
    server.check_soon()


def completion(server: ContractServer, params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
    found = server.names_at(params.text_document.uri, params.position, is_typing=True)
    if found is None:
        return []
    names, _, word = found
    with_dot = lsp.Range(lsp.Position(word.start.line, max(word.start.character - 1, 0)), word.end)
    return [
        lsp.CompletionItem(
            name.text,
            kind=_ITEM_KINDS[name.kind],
            detail=name.detail or None,
            documentation=_markdown(name.doc, name.quoted and fenced(name.quoted, "yaml")),
            sort_text=f"{number:05}",
            filter_text=f".{name.text}" if name.replaces_dot else None,
            text_edit=lsp.TextEdit(with_dot if name.replaces_dot else word, name.inserted or name.text),
        )
        for number, name in enumerate(names)
    ]


def hover(server: ContractServer, params: lsp.HoverParams) -> lsp.Hover | None:
    if (found := server.name_at(params.text_document.uri, params.position)) is None:
        return None
    name, range = found
    heading = f"{name.text}: {name.detail}" if name.detail and name.kind not in ("function", "type") else name.detail
    quoted = "" if name.quoted == heading else name.quoted
    contents = _markdown(heading and fenced(heading, "text"), name.doc, quoted and fenced(quoted, "yaml"))
    return lsp.Hover(contents, range) if contents else None


def _markdown(*parts: str) -> lsp.MarkupContent | None:
    return lsp.MarkupContent(lsp.MarkupKind.Markdown, "\n\n".join(filter(None, parts))) if any(parts) else None


def definition(server: ContractServer, params: lsp.DefinitionParams) -> lsp.Location | None:
    found = server.name_at(params.text_document.uri, params.position)
    span = found[0].definition if found else None
    return lsp.Location(server.uri(span.file), server.positions.range(span)) if span else None


def document_symbols(server: ContractServer, params: lsp.DocumentSymbolParams) -> list[lsp.DocumentSymbol]:
    buffer = server.buffer(params.text_document.uri)
    mended = buffer and server.project.contracts_of(buffer.path) and mending.yaml(str(buffer.path), buffer.text)
    return outline.symbols(mended.root, server.positions) if mended else []


def code_actions(server: ContractServer, params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
    uri, project, positions = params.text_document.uri, server.project, server.positions
    if (buffer := server.buffer(uri)) is None:
        return []
    start, end = (positions.offset(buffer.text, each) for each in (params.range.start, params.range.end))
    selected = {
        (each.span.start, each.message): (contract, each)
        for contract in project.contracts_of(buffer.path)
        for each in project.analysis(contract).diagnostics
        if each.span.start <= end and start <= each.span.end and server.uri(each.span.file) == buffer.uri
    }
    return [
        lsp.CodeAction(
            fix.title,
            lsp.CodeActionKind.QuickFix,
            [server.shown(diagnostic)],
            edit=lsp.WorkspaceEdit({uri: [lsp.TextEdit(positions.between(buffer.text, fix.start, fix.end), fix.text)]}),
        )
        for contract, diagnostic in list(selected.values())[:_MOST_FIXED]
        for fix in fixes(project, contract, diagnostic)
    ]


def shut_down(server: ContractServer, params: None) -> None:
    server.was_shut_down = True
    server.cancel_check()


def exiting(server: ContractServer, params: None) -> None:
    """pygls closes the output next, and would report a failed write by writing again, without end."""
    server.cancel_check()


def _warm_up() -> None:
    """The compiler loads its parsers, and what it needs to word an error, at their first use."""
    analyse(Path("warm-up"), "types: {A: strin}\nstages: {a: {mode: x, ensure: {b: c}}}")


def serve() -> int:
    """The exit status is 1 if the editor left without asking for a shutdown, as the protocol says."""
    server = ContractServer()
    server.feature(lsp.INITIALIZED)(initialized)
    server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)(opened)
    server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)(changed)
    server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)(closed)
    server.feature(lsp.TEXT_DOCUMENT_DID_SAVE)(lambda params: disk_changed(server, params))
    server.feature(lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES)(disk_changed)
    server.feature(lsp.TEXT_DOCUMENT_COMPLETION, lsp.CompletionOptions(trigger_characters=[*'.<{"']))(completion)
    server.feature(lsp.TEXT_DOCUMENT_HOVER)(hover)
    server.feature(lsp.TEXT_DOCUMENT_DEFINITION)(definition)
    server.feature(lsp.TEXT_DOCUMENT_DOCUMENT_SYMBOL)(document_symbols)
    server.feature(lsp.TEXT_DOCUMENT_CODE_ACTION, lsp.CodeActionOptions([lsp.CodeActionKind.QuickFix]))(code_actions)
    server.feature(lsp.SHUTDOWN)(shut_down)
    server.feature(lsp.EXIT)(exiting)
    _warm_up()
    # Checking a large contract makes many objects and little garbage. Python's default would double its time.
    gc.freeze()
    gc.set_threshold(100_000)
    # pygls closes the stream that it is given, and the command still flushes the standard output afterwards.
    with open(sys.stdout.fileno(), "wb", closefd=False) as output:
        server.start_io(stdout=output)
    return 0 if server.was_shut_down else 1
