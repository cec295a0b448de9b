# The catalogue. A profile has the keys of `stagefit probe --json`.

# The seven classes of hw_emulation.py, with its values.

- name: x86_cpu_avx2
  note: 4 cores with AVX2, 8 GiB
  isa: avx2
  profile:
    arch: x86_64
    cpu_model: emulated x86_64
    cpu_flags: [avx2, fma, f16c]
    n_logical: 4
    n_physical: 4
    clusters:
      - {max_khz: 3000000, cpus: [0, 1, 2, 3]}
    ram_total_bytes: 8GiB
    ram_available_bytes: 6GiB
    supports_bf16: false

- name: x86_cpu_avx512
  note: 8 cores with AVX-512 and bf16, 16 GiB
  isa: avx512_bf16
  profile:
    arch: x86_64
    cpu_model: emulated x86_64
    cpu_flags: [avx2, avx512, avx512_bf16]
    n_logical: 8
    n_physical: 8
    clusters:
      - {max_khz: 3000000, cpus: [0, 1, 2, 3, 4, 5, 6, 7]}
    ram_total_bytes: 16GiB
    ram_available_bytes: 12GiB
    supports_bf16: true

- name: x86_cpu_amx
  note: 16 cores with AMX, 32 GiB
  isa: amx
  profile:
    arch: x86_64
    cpu_model: emulated x86_64
    cpu_flags: [avx2, avx512, avx512_bf16, amx_bf16, amx_tile]
    n_logical: 16
    n_physical: 16
    clusters:
      - {max_khz: 3000000, cpus: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]}
    ram_total_bytes: 32GiB
    ram_available_bytes: 24GiB
    supports_bf16: true

- name: arm64_cpu_logic
  note: 4 AArch64 cores, 8 GiB; on x86 it exercises the settings only
  profile:
    arch: aarch64
    cpu_model: emulated RK3588
    cpu_flags: [neon, dotprod, fp16_arith, i8mm]
    n_logical: 4
    n_physical: 4
    clusters:
      - {max_khz: 3000000, cpus: [0, 1, 2, 3]}
    ram_total_bytes: 8GiB
    ram_available_bytes: 6GiB
    supports_bf16: false

- name: jetson_orin_8g
  note: 8 GiB shared by CPU and GPU
  profile:
    arch: aarch64
    cpu_model: emulated Jetson Orin 8GB (emulated) host
    cpu_flags: [neon, dotprod, fp16_arith]
    n_logical: 8
    n_physical: 8
    clusters:
      - {max_khz: 2200000, cpus: [0, 1, 2, 3, 4, 5, 6, 7]}
    ram_total_bytes: 8GiB
    ram_available_bytes: 6GiB
    accelerator: cuda_unified
    gpu_name: Jetson Orin 8GB (emulated)
    gpu_mem_bytes: 8GiB
    gpu_sm_count: 16
    gpu_capability: [8, 7]
    supports_bf16: true

- name: jetson_orin_32g
  note: 32 GiB shared by CPU and GPU
  profile:
    arch: aarch64
    cpu_model: emulated Jetson Orin 32GB (emulated) host
    cpu_flags: [neon, dotprod, fp16_arith]
    n_logical: 8
    n_physical: 8
    clusters:
      - {max_khz: 2200000, cpus: [0, 1, 2, 3, 4, 5, 6, 7]}
    ram_total_bytes: 32GiB
    ram_available_bytes: 24GiB
    accelerator: cuda_unified
    gpu_name: Jetson Orin 32GB (emulated)
    gpu_mem_bytes: 32GiB
    gpu_sm_count: 16
    gpu_capability: [8, 7]
    supports_bf16: true

- name: cuda_discrete_8g
  note: an 8 GiB card on a 16 GiB host
  profile:
    arch: x86_64
    cpu_model: emulated small discrete GPU (emulated) host
    cpu_flags: [avx2, avx512]
    n_logical: 8
    n_physical: 8
    clusters:
      - {max_khz: 2200000, cpus: [0, 1, 2, 3, 4, 5, 6, 7]}
    ram_total_bytes: 16GiB
    ram_available_bytes: 12GiB
    accelerator: cuda_discrete
    gpu_name: small discrete GPU (emulated)
    gpu_mem_bytes: 8GiB
    gpu_sm_count: 16
    gpu_capability: [8, 6]
    supports_bf16: true

# Boards, from their makers' specifications. RAM is the installed amount, and three quarters of it
# count as available. Firmware keeps some, so a probe of the real board is more exact.

- name: jetson_orin_nano_8g
  note: Jetson Orin Nano 8GB (Super mode)
  profile:
    arch: aarch64
    cpu_model: 6 x Cortex-A78AE
    cpu_flags: [dotprod, fp16_arith, neon]
    n_logical: 6
    n_physical: 6
    clusters:
      - {max_khz: 1700000, cpus: [0, 1, 2, 3, 4, 5]}
    ram_total_bytes: 8GiB
    ram_available_bytes: 6GiB
    accelerator: cuda_unified
    gpu_name: Jetson Orin Nano 8GB
    gpu_mem_bytes: 8GiB
    gpu_sm_count: 8
    gpu_capability: [8, 7]
    supports_bf16: true

- name: jetson_orin_nx_16g
  note: Jetson Orin NX 16GB
  profile:
    arch: aarch64
    cpu_model: 8 x Cortex-A78AE
    cpu_flags: [dotprod, fp16_arith, neon]
    n_logical: 8
    n_physical: 8
    clusters:
      - {max_khz: 2000000, cpus: [0, 1, 2, 3, 4, 5, 6, 7]}
    ram_total_bytes: 16GiB
    ram_available_bytes: 12GiB
    accelerator: cuda_unified
    gpu_name: Jetson Orin NX 16GB
    gpu_mem_bytes: 16GiB
    gpu_sm_count: 8
    gpu_capability: [8, 7]
    supports_bf16: true

- name: raspberry_pi_5_8g
  note: Raspberry Pi 5 with 8 GB
  profile:
    arch: aarch64
    cpu_model: 4 x Cortex-A76
    cpu_flags: [dotprod, fp16_arith, neon]
    n_logical: 4
    n_physical: 4
    clusters:
      - {max_khz: 2400000, cpus: [0, 1, 2, 3]}
    ram_total_bytes: 8GiB
    ram_available_bytes: 6GiB
    supports_bf16: false

- name: rk3588_16g
  note: a Rockchip RK3588 board with 16 GB, its NPU unused
  profile:
    arch: aarch64
    cpu_model: 4 x Cortex-A76 + 4 x Cortex-A55
    cpu_flags: [dotprod, fp16_arith, neon]
    n_logical: 8
    n_physical: 8
    clusters:
      - {max_khz: 2400000, cpus: [4, 5, 6, 7]}
      - {max_khz: 1800000, cpus: [0, 1, 2, 3]}
    ram_total_bytes: 16GiB
    ram_available_bytes: 12GiB
    supports_bf16: false

- name: dgx_spark
  note: DGX Spark (GB10), 128 GB shared by CPU and GPU
  profile:
    arch: aarch64
    cpu_model: 10 x Cortex-X925 + 10 x Cortex-A725
    cpu_flags: [bf16, dotprod, fp16_arith, i8mm, neon, sve, sve2]
    n_logical: 20
    n_physical: 20
    clusters:
      - {max_khz: 3900000, cpus: [5, 6, 7, 8, 9, 15, 16, 17, 18, 19]}
      - {max_khz: 2808000, cpus: [0, 1, 2, 3, 4, 10, 11, 12, 13, 14]}
    ram_total_bytes: 128GiB
    ram_available_bytes: 96GiB
    accelerator: cuda_unified
    gpu_name: NVIDIA GB10
    gpu_mem_bytes: 128GiB
    gpu_sm_count: 48
    gpu_capability: [12, 1]
    supports_bf16: true

# Cards, each on an assumed host. Where error correction or the driver takes a share of the
# advertised memory, the figure is what is left.

- name: t4
  note: Tesla T4 on 4 cores with 16 GiB
  isa: avx2
  profile:
    arch: x86_64
    cpu_model: emulated x86_64
    cpu_flags: [avx2, f16c, fma]
    n_logical: 4
    n_physical: 4
    clusters:
      - {cpus: [0, 1, 2, 3]}
    ram_total_bytes: 16GiB
    ram_available_bytes: 12GiB
    accelerator: cuda_discrete
    gpu_name: Tesla T4
    gpu_mem_bytes: 15GiB
    gpu_sm_count: 40
    gpu_capability: [7, 5]
    supports_bf16: false

- name: l4
  note: NVIDIA L4 on 8 cores with 32 GiB
  isa: avx2
  profile:
    arch: x86_64
    cpu_model: emulated x86_64
    cpu_flags: [avx2, f16c, fma]
    n_logical: 8
    n_physical: 8
    clusters:
      - {cpus: [0, 1, 2, 3, 4, 5, 6, 7]}
    ram_total_bytes: 32GiB
    ram_available_bytes: 24GiB
    accelerator: cuda_discrete
    gpu_name: NVIDIA L4
    gpu_mem_bytes: 23034MiB
    gpu_sm_count: 58
    gpu_capability: [8, 9]
    supports_bf16: true

- name: rtx_3060
  note: GeForce RTX 3060 12GB on 6 cores with 32 GiB
  isa: avx2
  profile:
    arch: x86_64
    cpu_model: emulated x86_64
    cpu_flags: [avx2, f16c, fma]
    n_logical: 6
    n_physical: 6
    clusters:
      - {cpus: [0, 1, 2, 3, 4, 5]}
    ram_total_bytes: 32GiB
    ram_available_bytes: 24GiB
    accelerator: cuda_discrete
    gpu_name: GeForce RTX 3060 12GB
    gpu_mem_bytes: 12GiB
    gpu_sm_count: 28
    gpu_capability: [8, 6]
    supports_bf16: true

- name: rtx_4090
  note: GeForce RTX 4090 on 8 cores with 64 GiB
  isa: avx2
  profile:
    arch: x86_64
    cpu_model: emulated x86_64
    cpu_flags: [avx2, f16c, fma]
    n_logical: 8
    n_physical: 8
    clusters:
      - {cpus: [0, 1, 2, 3, 4, 5, 6, 7]}
    ram_total_bytes: 64GiB
    ram_available_bytes: 48GiB
    accelerator: cuda_discrete
    gpu_name: GeForce RTX 4090
    gpu_mem_bytes: 24GiB
    gpu_sm_count: 128
    gpu_capability: [8, 9]
    supports_bf16: true

- name: h100
  note: NVIDIA H100 SXM 80GB on 16 cores with 128 GiB
  isa: avx2
  profile:
    arch: x86_64
    cpu_model: emulated x86_64
    cpu_flags: [avx2, f16c, fma]
    n_logical: 16
    n_physical: 16
    clusters:
      - {cpus: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]}
    ram_total_bytes: 128GiB
    ram_available_bytes: 96GiB
    accelerator: cuda_discrete
    gpu_name: NVIDIA H100 SXM 80GB
    gpu_mem_bytes: 79.19GiB
    gpu_sm_count: 132
    gpu_capability: [9, 0]
    supports_bf16: true
