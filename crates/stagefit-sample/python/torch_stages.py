"""A talker and a vocoder with random weights. The audio is noise; the memory and the kernels are real."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from timeline import Timeline
from worker import Settings, usable_cores

WIDTH, LAYERS, HEADS, CODES = 512, 6, 8, 1024
# A frame is 80 ms at 24 kHz.
UPSAMPLING = (8, 8, 6, 5)
FRAMES_PER_WORD, FRAMES_PER_CHUNK, LONGEST_CONTEXT = 4, 8, 1024
DEFAULT_CPU_POOL = 64 * 2**20


class TorchStage:
    """Takes its share of the device as vLLM does: the weights first, then a pool for the rest."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        torch.set_num_threads(usable_cores())
        torch.set_grad_enabled(False)
        torch.manual_seed(0)

    def build(self) -> torch.nn.Module:
        raise NotImplementedError

    def load(self, timeline: Timeline) -> None:
        with timeline.phase("init_device"):
            self.device = torch.device("cpu")
            if torch.cuda.is_available():
                self.device = torch.device("cuda", int(str(self.settings.get("devices", 0)).split(",")[0]))
                torch.cuda.synchronize(self.device)
        with timeline.phase("load_model"), self.device:
            self.model = self.build().eval()
        with timeline.phase("kv_alloc_warmup"):
            self.pool = torch.zeros(self.pool_bytes() // 4, device=self.device)

    def pool_bytes(self) -> int:
        if stated := self.settings.get("kv_cache_memory_bytes"):
            return int(stated)
        if self.device.type == "cpu":
            return DEFAULT_CPU_POOL
        total = torch.cuda.get_device_properties(self.device).total_memory
        budget = int(total * self.settings["gpu_memory_utilization"])
        pool: int = budget - torch.cuda.memory_reserved(self.device)
        if pool <= 0:
            raise SystemExit("No available memory for the cache blocks. Raise gpu_memory_utilization.")
        return pool


class Block(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.qkv = torch.nn.Linear(WIDTH, 3 * WIDTH)
        self.mlp = torch.nn.Sequential(
            torch.nn.Linear(WIDTH, 4 * WIDTH), torch.nn.GELU(), torch.nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, hidden: torch.Tensor, cache: torch.Tensor) -> torch.Tensor:
        """Writes this token's key and value to the cache's last position."""
        query, cache[0, :, -1], cache[1, :, -1] = self.qkv(hidden).view(3, HEADS, -1)
        attended = torch.nn.functional.scaled_dot_product_attention(query[:, None], cache[0], cache[1])
        return torch.nn.functional.layer_norm(hidden + self.mlp(attended.flatten()), (WIDTH,))


class Talker(TorchStage):
    def build(self) -> torch.nn.Module:
        blocks = [Block() for _ in range(LAYERS)]
        return torch.nn.ModuleList([torch.nn.Embedding(CODES, WIDTH), *blocks, torch.nn.Linear(WIDTH, CODES)])

    def warm_up(self) -> None:
        list(self.process("Ready."))

    def process(self, text: str) -> Iterator[list[int]]:
        frames = min(FRAMES_PER_WORD * len(text.split()), LONGEST_CONTEXT)
        cache = self.pool[: LAYERS * 2 * frames * WIDTH].view(LAYERS, 2, HEADS, frames, WIDTH // HEADS)
        embed, *blocks, head = self.model
        code, chunk = torch.tensor(len(text) % CODES, device=self.device), []
        for frame in range(1, frames + 1):
            hidden = embed(code)
            for block, layer_cache in zip(blocks, cache):
                hidden = block(hidden, layer_cache[:, :, :frame])
            code = head(hidden).argmax()
            chunk.append(code)
            if len(chunk) == FRAMES_PER_CHUNK or frame == frames:
                yield torch.stack(chunk).tolist()
                chunk = []


class Vocoder(TorchStage):
    def build(self) -> torch.nn.Module:
        layers, width = [], WIDTH
        for factor in UPSAMPLING:
            layers += [torch.nn.ConvTranspose1d(width, width // 2, factor, factor), torch.nn.GELU()]
            width //= 2
        upsample = torch.nn.Sequential(*layers, torch.nn.Conv1d(width, 1, 7, padding=3), torch.nn.Tanh())
        return torch.nn.ModuleList([torch.nn.Embedding(CODES, WIDTH), upsample])

    def warm_up(self) -> None:
        list(self.process([0] * FRAMES_PER_CHUNK))

    def process(self, codes: list[int]) -> Iterator[bytes]:
        embed, upsample = self.model
        audio = upsample(embed(torch.tensor(codes, device=self.device)).T)
        yield (audio.flatten() * 32767).to(torch.int16).cpu().numpy().tobytes()


STAGES = (Talker, Vocoder)
