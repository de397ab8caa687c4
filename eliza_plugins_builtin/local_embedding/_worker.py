"""The program that runs the model: `python _worker.py WEIGHTS TOKENIZER`.

It writes lines of JSON: first the `digest` of the weights, then a `vector` for each JSON string
that it reads. A failure is an `error`. It ends with its input, so it cannot outlive the agent.
"""

import hashlib
import json
import signal
import sys

_MAX_TOKENS = 256


class Model:
    def __init__(self, weights: str, tokenizer: str) -> None:
        import onnxruntime  # type: ignore[import-untyped]
        import tokenizers

        onnxruntime.disable_telemetry_events()  # Some Windows builds ignore the variable.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Background work leaves the other cores to the agent.
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._tokenizer = tokenizers.Tokenizer.from_file(tokenizer)
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)

    def embed(self, text: str) -> list[float]:
        import numpy

        tokens = self._tokenizer.encode(text.encode(errors="replace").decode())
        inputs = {
            "input_ids": tokens.ids,
            "attention_mask": tokens.attention_mask,
            "token_type_ids": tokens.type_ids,
        }
        feed = {
            wanted.name: numpy.array([inputs[wanted.name]], dtype=numpy.int64)
            for wanted in self._session.get_inputs()
        }
        output = self._session.run(None, feed)[0][0]
        vector = output.mean(axis=0) if output.ndim == 2 else output
        return list((vector / numpy.linalg.norm(vector)).tolist())


def _answer(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


def main(weights: str, tokenizer: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C in a chat is meant for the turn.
    try:
        model = Model(weights, tokenizer)
        with open(weights, "rb") as file:
            _answer(digest=hashlib.file_digest(file, "sha256").hexdigest())
        for line in sys.stdin:
            _answer(vector=model.embed(json.loads(line)))
    except Exception as error:  # noqa: BLE001 - both libraries raise plain Exceptions
        _answer(error=" ".join(f"{type(error).__name__}: {error}".split()))


if __name__ == "__main__":
    main(*sys.argv[1:])
