# The default embedding model. ELIZA_TEST_EMBEDDING is the folder of its files.

from_hub Xenova/all-MiniLM-L6-v2 onnx/model.onnx tokenizer.json

export ELIZA_TEST_EMBEDDING=$cache/model
