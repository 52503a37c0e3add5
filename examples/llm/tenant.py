"""One of three uses of a 1.1B-parameter decoder with random weights. It knows nothing of weir."""

import argparse
import random
import statistics
import time
from typing import Any

import torch
import transformers

VOCABULARY = 32000


def text(sequences: int) -> Any:
    return torch.randint(VOCABULARY, (sequences, 512), device="cuda")


def serve(model: Any) -> dict[str, float]:
    time.sleep(random.expovariate(10))
    tokens, cache, times = text(1), None, [time.monotonic()]
    for _ in range(16):
        output = model(tokens, past_key_values=cache, use_cache=True, logits_to_keep=1)
        tokens, cache = output.logits.argmax(-1), output.past_key_values
        tokens.item()
        times.append(time.monotonic())
    return {"first token": times[1] - times[0], "per token": (times[-1] - times[1]) / 15}


def batch(model: Any) -> dict[str, float]:
    start = time.monotonic()
    model(text(16), use_cache=False, logits_to_keep=1).logits.sum().item()
    return {"batch": time.monotonic() - start}


def tune(model: Any) -> dict[str, float]:
    start, sample = time.monotonic(), text(8)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    model(sample, labels=sample, use_cache=False).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    torch.cuda.synchronize()
    return {"step": time.monotonic() - start}


def main() -> None:
    roles = {"serve": serve, "batch": batch, "tune": tune}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("role", choices=roles)
    parser.add_argument("seconds", type=float)
    options = parser.parse_args()

    shape = {"hidden_size": 2048, "intermediate_size": 5632, "num_hidden_layers": 22}
    heads = {"num_attention_heads": 32, "num_key_value_heads": 4}
    config = transformers.LlamaConfig(vocab_size=VOCABULARY, **shape, **heads)
    with torch.device("cuda"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)

    step = roles[options.role]
    torch.set_grad_enabled(step is tune)
    results, end = [step(model)], time.monotonic() + options.seconds
    while time.monotonic() < end:
        results.append(step(model))
    for part in results[0]:
        median = statistics.median(result[part] for result in results)
        print(f"{options.role}: {part}, median of {len(results)}: {median * 1e3:.1f} ms")


if __name__ == "__main__":
    main()
