# What the stages of vLLM-Omni 0.30's pipelines are. docs/memory-model.md describes the format.
schema: 1
pipelines:
  qwen3_tts:
    streams: true
    stages:
      - &tts_talker
        name: qwen3_tts
        kind: autoregressive
        config: talker_config
        weights:
          - prefixes: [talker., speaker_encoder.]
          - {folder: speech_tokenizer, prefixes: [encoder.]}
        # The text embedding, the code predictor and the encoders of a reference voice.
        other_parameters: 540000000
      - &tts_code2wav
        name: code2wav
        kind: generation
        weights:
          - {folder: speech_tokenizer, prefixes: [decoder.]}
        other_parameters: 114000000
        # A window of some 400 frames, upsampled 1,920 times at 96 channels, is 140 MiB a tensor.
        workspace: 1.5GiB
        graphs: 2GiB

  qwen2_5_omni:
    streams: false
    stages:
      - &thinker
        name: thinker
        kind: autoregressive
        config: thinker_config
        weights:
          - prefixes: [thinker.]
      - name: talker
        kind: autoregressive
        config: talker_config
        weights:
          - prefixes: [talker., thinker.model.embed_tokens.]
        other_parameters: 550000000
      - name: code2wav
        kind: generation
        weights:
          - prefixes: [token2wav.]
        other_parameters: 450000000
        # A diffusion transformer and a vocoder, over a whole utterance at once.
        workspace: 3GiB
        graphs: 2GiB
  qwen2_5_omni_thinker_only:
    stages: [*thinker]

  qwen3_omni_moe:
    streams: true
    stages:
      - *thinker
      - name: talker
        kind: autoregressive
        config: talker_config
        weights:
          - prefixes: [talker.]
        other_parameters: 160000000
      - name: code2wav
        kind: generation
        weights:
          - prefixes: [code2wav.]
        other_parameters: 216000000
        # The same decoder design as Qwen3-TTS's.
        workspace: 1.5GiB
        graphs: 2GiB
  qwen3_omni_moe_thinker_only:
    stages: [*thinker]

  # Each stage of these names its own model.
  aura_omni:
    streams: true
    stages:
      - {name: asr, kind: autoregressive, config: "", weights: [{}]}
      - {name: aura, kind: autoregressive, config: "", weights: [{}]}
      - *tts_talker
      - *tts_code2wav
  joyai_vl_interaction:
    streams: false
    stages:
      - {name: joyvl, kind: autoregressive, config: "", weights: [{}]}
      - *tts_talker
      - *tts_code2wav

  # Of the rest, only the kinds of stage are known, and the weights of a stage that is a whole model.
  arktts:
    streams: true
    stages:
      - {name: audio8_tts_slow_ar, kind: autoregressive}
      - {name: audio8_tts_codec_decoder, kind: generation}
  audex_s2s:
    streams: true
    stages: [{name: audex_omni, kind: autoregressive}, {name: audex_code2wav, kind: generation}]
  audex_thinker_only:
    stages: [{name: audex_omni, kind: autoregressive}]
  audex_tta:
    streams: false
    stages:
      - {name: audex_tta_thinker, kind: autoregressive}
      - {name: audex_xcodec, kind: generation}
  audex_tts:
    aliases: [nemotron_labs_audex]
    streams: true
    stages: [{name: audex_thinker, kind: autoregressive}, {name: audex_code2wav, kind: generation}]
  auk:
    aliases: [AuKForConditionalGeneration]
    streams: false
    stages: [{name: encoder, kind: autoregressive}, {name: dit, kind: diffusion}]
  bagel:
    aliases: [BagelForConditionalGeneration]
    streams: false
    stages: [{name: thinker, kind: autoregressive}, {name: dit, kind: diffusion}]
  bagel_single_stage:
    stages: [{name: dit, kind: diffusion}]
  bagel_think:
    streams: false
    stages: [{name: thinker, kind: autoregressive}, {name: dit, kind: diffusion}]
  breeze:
    streams: true
    stages:
      - {name: breeze_tts_2, kind: autoregressive}
      - {name: breeze_tts_2_codec, kind: generation}
  cosmos3_omni_deploy:
    stages: [{name: diffusion, kind: diffusion}]
  cosmos3_policy:
    stages: [{name: diffusion, kind: diffusion}]
  cosyvoice3:
    streams: true
    stages:
      - {name: cosyvoice3_talker, kind: autoregressive}
      - {name: cosyvoice3_code2wav, kind: generation}
  covo_audio:
    streams: false
    stages: [{name: fused_thinker_talker, kind: autoregressive}, {name: code2wav, kind: generation}]
  dreamzero:
    stages: [{name: diffusion, kind: diffusion}]
  fish_qwen3_omni:
    streams: true
    stages:
      - {name: fish_speech_slow_ar, kind: autoregressive}
      - {name: dac_decoder, kind: generation}
  gepard:
    stages: [{name: gepard, kind: autoregressive}]
  glm_image:
    aliases: [GlmImageForConditionalGeneration, GlmImagePipeline]
    streams: false
    stages: [{name: ar, kind: autoregressive}, {name: dit, kind: diffusion}]
  glm_tts:
    streams: true
    stages: [{name: glm_tts, kind: autoregressive}, {name: glm_tts_dit, kind: generation}]
  Gr00tN1d7:
    stages: [{name: diffusion, kind: diffusion}]
  higgs_audio_v2:
    aliases: [HiggsAudioV2ForConditionalGeneration]
    streams: true
    stages: [{name: higgs_audio_v2, kind: autoregressive}, {name: code2wav, kind: generation}]
  higgs_multimodal_qwen3:
    aliases: [HiggsMultimodalQwen3ForConditionalGeneration]
    streams: true
    stages: [{name: higgs_audio_v3, kind: autoregressive}, {name: code2wav, kind: generation}]
  hunyuan_image3_ar:
    stages: [{name: AR, kind: autoregressive}]
  hunyuan_image3_dit:
    stages: [{name: dit, kind: diffusion}]
  hunyuan_image_3_moe:
    streams: false
    stages: [{name: AR, kind: autoregressive}, {name: dit, kind: diffusion}]
  hunyuan_video_15:
    aliases: [HunyuanVideo15Pipeline]
    stages: [{name: dit, kind: diffusion, weights: [{}]}]
  indextts2:
    streams: false
    stages:
      - {name: indextts2_talker, kind: autoregressive}
      - {name: indextts2_s2mel_decoder, kind: generation}
  indextts2_5:
    streams: false
    stages:
      - {name: indextts2_5_talker, kind: autoregressive}
      - {name: indextts2_5_s2mel_decoder, kind: generation}
  lance:
    stages: [{name: dit, kind: diffusion}]
  lingbot_world:
    stages: [{name: diffusion, kind: diffusion}]
  mammoth_moda2:
    aliases: [Mammothmoda2Model, MammothModa2ForConditionalGeneration]
    streams: false
    stages: [{name: ar, kind: autoregressive}, {name: dit, kind: diffusion}]
  mammoth_moda2_ar:
    stages: [{name: ar, kind: autoregressive}]
  mimo_audio:
    aliases: [MiMoAudioModel, MiMoV2ASRForCausalLM]
    streams: true
    stages: [{name: fused_thinker_talker, kind: autoregressive}, {name: code2wav, kind: generation}]
  ming_flash_omni:
    aliases: [MingFlashOmniForConditionalGeneration, BailingMM2NativeForConditionalGeneration]
    streams: false
    stages: [{name: thinker, kind: autoregressive}, {name: ming_tts, kind: generation}]
  ming_flash_omni_image:
    streams: false
    stages: [{name: thinker, kind: autoregressive}, {name: dit, kind: diffusion}]
  ming_flash_omni_thinker_only:
    stages: [{name: thinker, kind: autoregressive}]
  ming_flash_omni_tts:
    stages: [{name: ming_tts, kind: generation}]
  ming_image:
    aliases: [MingImageForConditionalGeneration, MingImageDiffusionPipeline]
    streams: false
    stages: [{name: mllm, kind: autoregressive}, {name: dit, kind: diffusion}]
  ming_tts:
    streams: true
    stages: [{name: llm, kind: autoregressive}, {name: audio_vae, kind: generation}]
  ming_tts_moe:
    streams: true
    stages: [{name: llm, kind: autoregressive}, {name: audio_vae, kind: generation}]
  minicpmo_4_5:
    aliases: [MiniCPMO45OmniForConditionalGeneration]
    streams: true
    stages:
      - {name: llm, kind: autoregressive}
      - {name: tts, kind: autoregressive}
      - {name: code2wav, kind: generation}
  minimax_h3_disaggregated:
    streams: false
    stages: [{name: encoder, kind: autoregressive}, {name: dit, kind: diffusion}]
  minimax_music3:
    aliases: [MiniMaxMusic3ForConditionalGeneration]
    streams: true
    stages:
      - {name: minimax_music3_ar, kind: autoregressive}
      - {name: minimax_music3_acoustic, kind: generation}
  moss_tts_delay:
    streams: true
    stages: [{name: moss_tts, kind: autoregressive}, {name: moss_tts_codec, kind: generation}]
  moss_tts_local:
    streams: true
    stages:
      - {name: moss_tts_local, kind: autoregressive}
      - {name: moss_tts_local_codec, kind: generation}
  moss_tts_nano:
    stages: [{name: moss_tts_nano, kind: autoregressive}]
  moss_tts_realtime:
    streams: true
    stages: [{name: moss_tts, kind: autoregressive}, {name: moss_tts_codec, kind: generation}]
  nemotron_voicechat:
    aliases: [nemotron_labs_voicechat]
    streams: true
    stages:
      - {name: thinker, kind: autoregressive}
      - {name: talker, kind: autoregressive}
      - {name: code2wav, kind: generation}
  omnivoice:
    stages: [{name: dit, kind: diffusion}]
  personaplex:
    streams: true
    stages: [{name: personaplex, kind: autoregressive}, {name: code2wav, kind: generation}]
  pi0:
    stages: [{name: diffusion, kind: diffusion}]
  pi05:
    stages: [{name: diffusion, kind: diffusion}]
  step_audio_2:
    streams: true
    stages: [{name: step_audio2_thinker, kind: autoregressive}, {name: token2wav, kind: generation}]
  step_audio_2_asr:
    stages: [{name: step_audio2_thinker, kind: autoregressive}]
  voxcpm2:
    stages: [{name: latent_generator, kind: autoregressive}]
  voxtral_tts:
    streams: true
    stages:
      - {name: audio_generation, kind: autoregressive}
      - {name: audio_tokenizer, kind: generation}
  wan2_2_ti2v:
    aliases: [WanPipeline]
    stages: [{name: dit, kind: diffusion, weights: [{}]}]
