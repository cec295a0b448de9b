schema: 1
name: vllm
command: vllm serve {model} --host 127.0.0.1 --port {port}
requests:
  kind: completion
variants:
  - name: default
  - name: eager
    note: no compilation and no CUDA graphs
    args: [--enforce-eager]
  - name: cold_cache
    note: empty compile caches
    fresh_caches: true
