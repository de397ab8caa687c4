# Ollama with SmolLM2-135M-Instruct, as `smol`. ELIZA_TEST_OLLAMA is its base URL.

from_conda 'ollama=*=cpu*'
from_hub HuggingFaceTB/SmolLM2-135M-Instruct model.safetensors config.json \
    generation_config.json special_tokens_map.json tokenizer.json tokenizer_config.json

export ELIZA_TEST_OLLAMA
ELIZA_TEST_OLLAMA=http://127.0.0.1:$(free_port)
ollama=(OLLAMA_HOST="$ELIZA_TEST_OLLAMA" OLLAMA_NO_CLOUD=1 "$cache/conda/bin/ollama")

serve "${ollama[@]}" serve
wait_until isolated "${ollama[@]}" list

cat <(echo "FROM \"$cache/model\"") .ci/services/ollama.Modelfile >"$scratch/Modelfile"
isolated "${ollama[@]}" create smol --quantize q8_0 --file "$scratch/Modelfile" >>"$scratch/log" 2>&1
