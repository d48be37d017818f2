"""An editor: pygls's client, talking to a real `ptcc lsp` process. In a text, `‸` marks the cursor."""

import asyncio
import itertools
import sys
import textwrap
from contextlib import contextmanager

from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient

CURSOR = "‸"
UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Editor:
    def __init__(self, loop, folder, encoding):
        self.folder, self.texts = folder, {}
        self._loop, self._encoding = loop, encoding
        self._versions = itertools.count(1)
        self._published, self._arrived = {}, asyncio.Event()
        self.complaints = []
        self.client = LanguageClient("test", "1")

        @self.client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def published(params):
            self._published[params.uri] = params
            self._arrived.set()

        self.client.feature(lsp.WINDOW_SHOW_MESSAGE)(lambda params: self.complaints.append(params.message))

    def wait(self, start):
        async def call():
            return await asyncio.wait_for(start(), 60)

        return self._loop.run_until_complete(call())

    def start(self):
        self.wait(lambda: self.client.start_io(sys.executable, "-m", "ptc_contracts", "lsp"))
        general = (
            None if self._encoding == "utf-16" else lsp.GeneralClientCapabilities(position_encodings=[self._encoding])
        )
        params = lsp.InitializeParams(lsp.ClientCapabilities(general=general), root_uri=self.folder.as_uri())
        self.wait(lambda: self.client.initialize_async(params))
        self.client.initialized(lsp.InitializedParams())

    def stop(self):
        self.wait(lambda: self.client.shutdown_async(None))
        self.client.exit(None)
        self.wait(self.client.stop)
        process = self.client._server
        assert (process.returncode, self.wait(process.stderr.read)) == (0, b"")

    def uri(self, name):
        return name if name.startswith("untitled:") else (self.folder / name).as_uri()

    def save(self, name, text):
        """Write a file behind the editor's back."""
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")

    def type(self, text, name="stage.yaml"):
        """Give a buffer this text without saving it. Returns the cursor's position."""
        before, _, after = text.partition(CURSOR)
        uri, version = self.uri(name), next(self._versions)
        if name in self.texts:
            change = lsp.TextDocumentContentChangeWholeDocument(before + after)
            document = lsp.VersionedTextDocumentIdentifier(version, uri)
            self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(document, [change]))
        else:
            item = lsp.TextDocumentItem(uri, "yaml", version, before + after)
            self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
        self.texts[name] = before + after
        self._published.pop(uri, None)
        self._latest = uri, version
        codec, width = UNITS[self._encoding]
        return lsp.Position(before.count("\n"), len(before.rpartition("\n")[2].encode(codec, "replace")) // width)

    def close(self, name):
        del self.texts[name]
        self.client.text_document_did_close(lsp.DidCloseTextDocumentParams(lsp.TextDocumentIdentifier(self.uri(name))))

    def diagnostics(self, name="stage.yaml", until=lambda found: True):
        uri = self.uri(name)

        def is_there():
            found = self._published.get(uri)
            is_current = found and (
                self._latest[0] != uri or name not in self.texts or found.version == self._latest[1]
            )
            return is_current and until(found.diagnostics)

        async def arrival():
            while not is_there():
                self._arrived.clear()
                await self._arrived.wait()
            return list(self._published[uri].diagnostics)

        return self.wait(arrival)

    def has_published(self, name):
        return self.uri(name) in self._published

    def _offset(self, text, position):
        codec, width = UNITS[self._encoding]
        lines = text.split("\n")
        column = len(lines[position.line].encode(codec)[: position.character * width].decode(codec))
        return sum(len(line) + 1 for line in lines[: position.line]) + column

    def text_in(self, range, name="stage.yaml"):
        text = self.texts.get(name) or (self.folder / name).read_text(encoding="utf-8")
        return text[self._offset(text, range.start) : self._offset(text, range.end)]

    def edited(self, edit, name="stage.yaml"):
        text = self.texts[name]
        return text[: self._offset(text, edit.range.start)] + edit.new_text + text[self._offset(text, edit.range.end) :]

    def _ask(self, method, params, text, name):
        position = self.type(text, name)
        return self.wait(lambda: method(params(lsp.TextDocumentIdentifier(self.uri(name)), position)))

    def complete(self, text, name="stage.yaml"):
        items = self._ask(self.client.text_document_completion_async, lsp.CompletionParams, text, name)
        return {item.label: item for item in items}

    def hover(self, text, name="stage.yaml"):
        return self._ask(self.client.text_document_hover_async, lsp.HoverParams, text, name)

    def definition(self, text, name="stage.yaml"):
        return self._ask(self.client.text_document_definition_async, lsp.DefinitionParams, text, name)

    def outline(self, text, name="stage.yaml"):
        self.type(text, name)
        params = lsp.DocumentSymbolParams(lsp.TextDocumentIdentifier(self.uri(name)))
        return self.wait(lambda: self.client.text_document_document_symbol_async(params))

    def fixes(self, diagnostic, name="stage.yaml"):
        """The text that each quick fix gives, by its title."""
        document = lsp.TextDocumentIdentifier(self.uri(name))
        params = lsp.CodeActionParams(document, diagnostic.range, lsp.CodeActionContext([diagnostic]))
        actions = self.wait(lambda: self.client.text_document_code_action_async(params))
        return {
            action.title: self.edited(*action.edit.changes[self.uri(name)], name)
            for action in actions
            if action.diagnostics[0].message == diagnostic.message
        }


@contextmanager
def running(folder, encoding="utf-16"):
    loop = asyncio.new_event_loop()
    editor = Editor(loop, folder, encoding)
    editor.start()
    try:
        yield editor
    finally:
        editor.stop()
        loop.close()
