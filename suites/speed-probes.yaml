name: speed-probes
version: 1
description: >-
  Eight short prompts, each followed by exactly 128 tokens. They show whether speed changes with the
  position in a pass, in minutes where a suite of long replies would take hours.
measure: speed
max_tokens: 128

tests:
  - {id: probe-1, haystack: {kind: filler, seed: 1, tokens: 128}}
  - {id: probe-2, haystack: {kind: filler, seed: 2, tokens: 128}}
  - {id: probe-3, haystack: {kind: filler, seed: 3, tokens: 128}}
  - {id: probe-4, haystack: {kind: filler, seed: 4, tokens: 128}}
  - {id: probe-5, haystack: {kind: filler, seed: 5, tokens: 128}}
  - {id: probe-6, haystack: {kind: filler, seed: 6, tokens: 128}}
  - {id: probe-7, haystack: {kind: filler, seed: 7, tokens: 128}}
  - {id: probe-8, haystack: {kind: filler, seed: 8, tokens: 128}}
