"""What the tenants run. Weights are random, so nothing is downloaded. Nothing here knows of weir.

Each maker returns a step: one request or one training step, on the default stream, complete on
return. A step may return the times at which its parts ended, as the tokens of a generation do.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
import torchvision


@dataclass
class Result:
    output: Any
    marks: list[float] = field(default_factory=list)


Step = Callable[[], Result]


def synchronized(work: Callable[[], Any]) -> Step:
    def step() -> Result:
        output = work()
        torch.cuda.synchronize()
        return Result(output)

    return step


def captured(work: Callable[[], Any]) -> Callable[[], Any]:
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(2):
            work()
    cuda_graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(cuda_graph):
        output = work()

    def replay(_keep: object = work) -> Any:
        cuda_graph.replay()
        return output

    return replay


def resnet(batch: int, dtype: Any) -> tuple[Any, Any]:
    model = torchvision.models.resnet50().to(dtype, memory_format=torch.channels_last)
    images = torch.randn(batch, 3, 224, 224, dtype=dtype)
    return model, images.contiguous(memory_format=torch.channels_last)


def inference(model: Any, inputs: Any) -> Callable[[], Any]:
    model.eval()

    def infer() -> Any:
        with torch.inference_mode():
            return model(inputs)

    return infer


def eager() -> Step:
    return synchronized(inference(*resnet(1, torch.half)))


def graph() -> Step:
    return synchronized(captured(inference(*resnet(16, torch.half))))


def graph_copy() -> Step:
    model, images = resnet(16, torch.half)
    on_host = images.cpu().pin_memory()
    replay = captured(inference(model, images))

    def serve() -> Any:
        images.copy_(on_host, non_blocking=True)
        return replay()

    return synchronized(serve)


def bert() -> Step:
    layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 24).half()
    return synchronized(inference(model, torch.randn(16, 384, 1024, dtype=torch.half)))


def training() -> Callable[[], Any]:
    model, images = resnet(256, torch.float)
    labels = torch.randint(1000, (256,))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

    def learn() -> Any:
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
            loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return learn


def train() -> Step:
    return synchronized(training())


def train_graph() -> Step:
    return synchronized(captured(training()))


def gemm() -> Step:
    left, right, product = (torch.randn(16384, 16384, dtype=torch.bfloat16) for _ in range(3))

    def multiply() -> Any:
        for _ in range(4):
            torch.mm(left, right, out=product)
        return product[:64]

    return synchronized(multiply)


def flood() -> Step:
    """Copies 256 MiB to the device and 256 MiB back, at the same time."""
    on_device = [torch.zeros(64 << 20) for _ in range(2)]
    on_host = [tensor.cpu().pin_memory() for tensor in on_device]
    side = torch.cuda.Stream()

    def copy() -> Any:
        on_device[0].copy_(on_host[0], non_blocking=True)
        with torch.cuda.stream(side):
            on_host[1].copy_(on_device[1], non_blocking=True)
        return on_device[0][:64]

    return synchronized(copy)


VOCABULARY = 32000


def decoder() -> Any:
    """A Llama of 1.1 billion parameters."""
    import transformers  # Slow to import, and only these workloads need it.

    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=2048,
        intermediate_size=5632,
        num_hidden_layers=22,
        num_attention_heads=32,
        num_key_value_heads=4,
    )
    return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)


def llm_serve() -> Step:
    """Streams 8 tokens in answer to a prompt of 512."""
    model = decoder().eval()
    prompt = torch.randint(VOCABULARY, (1, 512))

    def generate() -> Result:
        tokens, cache, marks, answer = prompt, None, [], []
        with torch.inference_mode():
            for _ in range(8):
                output = model(tokens, past_key_values=cache, use_cache=True, logits_to_keep=1)
                tokens, cache = output.logits.argmax(-1), output.past_key_values
                answer.append(tokens.item())
                marks.append(time.monotonic())
        return Result(torch.tensor(answer), marks)

    return generate


def llm_batch() -> Step:
    model = decoder().eval()
    prompts = torch.randint(VOCABULARY, (16, 512))

    def score() -> Any:
        with torch.inference_mode():
            return model(prompts, use_cache=False, logits_to_keep=1).logits

    return synchronized(score)


def llm_tune() -> Step:
    model = decoder()
    text = torch.randint(VOCABULARY, (8, 512))
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)

    def learn() -> Any:
        loss = model(text, labels=text, use_cache=False).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    return synchronized(learn)


MAKERS = (eager, graph, graph_copy, bert, train, train_graph, gemm, flood)
LLM_MAKERS = (llm_serve, llm_batch, llm_tune)


def make(name: str) -> Step:
    torch.manual_seed(0)
    maker = next(maker for maker in MAKERS + LLM_MAKERS if maker.__name__ == name)
    with torch.device("cuda"):
        return maker()
