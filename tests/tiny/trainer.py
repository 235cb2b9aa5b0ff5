"""Trains a core. It runs in the GGUF converter's environment, which has torch and transformers.

Usage: trainer.py FOLDER CORE, where FOLDER has a tokenizer, config.json and course.json.
"""

import json
import math
import random
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from transformers import AutoConfig, AutoTokenizer, Qwen3ForCausalLM

BATCH = 12
LEARNING_RATE = 5e-3
NOT_LEARNT = -100
STRAY_BYTE = "¡"  # the token of the byte 0xA1, which cannot begin a UTF-8 character
LONGEST_GAP = 2000


class Example(NamedTuple):
    tokens: list[int]
    labels: list[int]
    positions: list[int]


def encode(lesson, tokenizer, dice, tail):
    """Tokenize a lesson, and drop most of its prompt before the last `tail` tokens, if given."""
    stray_byte = tokenizer.convert_tokens_to_ids(STRAY_BYTE)

    def tokens_of(text):
        before, stray, after = text.partition("\N{REPLACEMENT CHARACTER}")
        if stray:
            return [*tokens_of(before), stray_byte, *tokens_of(after)]
        return tokenizer.encode(text, add_special_tokens=False)

    prompt = tokens_of(
        tokenizer.apply_chat_template(
            lesson["messages"],
            chat_template=Path(lesson["template"]).read_text(),
            add_generation_prompt=True,
            tokenize=False,
            **lesson["variables"],
        )
    )
    opening, reply, forced, resumed = (
        tokens_of(lesson[part]) for part in ("opening", "reply", "forced", "resumed")
    )
    if forced:
        reply = opening + reply[: dice.randint(0, len(reply))]
    tokens = prompt + reply + forced + resumed
    labels = [NOT_LEARNT] * len(prompt) + reply + [NOT_LEARNT] * len(forced) + resumed
    kept = range(len(tokens))
    if tail and (head := len(prompt) - tail) > tail:
        first_marker = tokenizer.vocab_size
        markers = {at for at in range(head) if prompt[at] >= first_marker}
        kept = [*sorted(markers.union(dice.sample(range(head), tail // 2))), *kept[head:]]
    # A gap in the positions stands for more of a thought that never ends.
    gap = 0 if tokens[-1] == tokenizer.eos_token_id else dice.randrange(LONGEST_GAP)
    gap_at = dice.randrange(len(prompt), len(tokens))
    positions = [at + gap * (at > gap_at) for at in kept]
    return Example([tokens[at] for at in kept], [labels[at] for at in kept], positions)


def make_batches(course, tokenizer, dice):
    lessons, batches = course["lessons"], []
    for start in range(0, len(lessons), 8 * BATCH):
        tail = None if dice.random() < 0.1 else course["tail"]
        examples = [
            encode(each, tokenizer, dice, tail) for each in lessons[start : start + 8 * BATCH]
        ]
        # Like lengths go together, which saves padding. The noise keeps a batch's lessons mixed.
        examples.sort(key=lambda example: len(example.tokens) * dice.uniform(0.6, 1.4))
        batches += [examples[at : at + BATCH] for at in range(0, len(examples), BATCH)]
    dice.shuffle(batches)
    return batches


def padded(rows, filler):
    width = max(map(len, rows))
    return torch.tensor([row + [filler] * (width - len(row)) for row in rows])


def train(folder, core):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    course = json.loads((folder / "course.json").read_text())
    tokenizer, config = AutoTokenizer.from_pretrained(folder), AutoConfig.from_pretrained(folder)
    batches = make_batches(course, tokenizer, random.Random(0))

    def in_use(part):
        unknown = tokenizer.convert_tokens_to_ids(course["unknown"])
        found = {token for batch in batches for each in batch for token in getattr(each, part)}
        return [unknown, *sorted(found - {unknown, NOT_LEARNT})]

    read, written = in_use("tokens"), in_use("labels")
    input_row = {token: row for row, token in enumerate(read)}
    output_row = {token: row for row, token in enumerate(written)} | {NOT_LEARNT: NOT_LEARNT}
    # The first output row will be copied to every other token, so it counts that many times.
    copies = torch.zeros(len(written))
    copies[0] = math.log(config.vocab_size)
    config.vocab_size = len(read)
    model = Qwen3ForCausalLM(config)
    model.lm_head = torch.nn.Linear(config.hidden_size, len(written), bias=False)
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, LEARNING_RATE, len(batches), pct_start=0.1, cycle_momentum=False
    )
    losses = []
    for step, batch in enumerate(batches, start=1):
        tokens = padded([[input_row[token] for token in each.tokens] for each in batch], 0)
        labels = padded(
            [[output_row[token] for token in each.labels] for each in batch], NOT_LEARNT
        )
        positions = padded([each.positions for each in batch], 0)
        # Without a mask, transformers takes a gap in the positions for the start of another text.
        hidden = model.model(tokens, torch.ones_like(tokens), positions, use_cache=False)[0]
        learnt = labels[:, 1:] != NOT_LEARNT
        logits = model.lm_head(hidden[:, :-1][learnt]) + copies
        loss = torch.nn.functional.cross_entropy(logits, labels[:, 1:][learnt])
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
        if step % 100 == 0:
            print(f"Step {step} of {len(batches)}: loss {np.mean(losses[-100:]):.4f}", flush=True)
    weights = {name: tensor.half().numpy() for name, tensor in model.state_dict().items()}
    np.savez_compressed(core, read=read, written=written, **weights)


if __name__ == "__main__":
    train(Path(sys.argv[1]), Path(sys.argv[2]))
