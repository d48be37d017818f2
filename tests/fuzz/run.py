"""Fuzz one reader with atheris: `python tests/fuzz/run.py expression CORPUS_FOLDER -max_total_time=60`.

The readers are `expression`, `template`, `figures`, `shorthand`, `contract`, `guard`, `transcript` (Responses) and
`messages` (the other two APIs). Further options go to libFuzzer.
"""

import random
import re
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["ptc_contracts"]):
    from targets import TARGETS, seeds

WORD = re.compile(r'"[^"\n]{0,40}"|[\w$]+|\s+|.')
ODD = ["null", "true", "0", "-1", "1e999", "9" * 30, "[]", "{}", '""', '"#"', "?", "é", "\\", "*a", "&a ", "<<"]


def main(name, folder, *options):
    target, corpus = TARGETS[name], Path(folder)
    corpus.mkdir(parents=True, exist_ok=True)
    texts = seeds(target)
    for index, text in enumerate(texts):
        (corpus / f"seed-{index}").write_text(text, encoding="utf-8")
    words = sorted({word for text in texts for word in WORD.findall(text)})

    def mutate(data, most, seed):
        """Changed bytes seldom get past a parser, so mostly swap a word for another."""
        chance, parts = random.Random(seed), WORD.findall(data.decode(errors="replace"))
        if not parts or chance.random() < 0.2:
            return atheris.Mutate(data, most)
        place = chance.choice(
            [index for index, part in enumerate(parts) if part[0].isalnum() or part[0] in '"$'] or [0]
        )
        parts[place] = chance.choice(ODD if chance.random() < 0.3 else words)
        return "".join(parts).encode()[:most]

    atheris.Setup(
        [sys.argv[0], folder, f"-artifact_prefix={corpus}-", *options],
        lambda data: target(data.decode(errors="replace")),
        custom_mutator=mutate,
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
