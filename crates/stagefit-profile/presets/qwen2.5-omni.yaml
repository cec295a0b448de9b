# The stages of profile_bottleneck.py: Qwen2.5-Omni's thinker run over causal prefixes of a recording.
schema: 1
root: extract_total
cuda_sync: false
throughput: {stage: extract_total, count: len(result.times), unit: states}

hooks:
  - {target: "streaming_turn_model:OpenStreamReplayExtractor.extract", stage: extract_total, cuda_sync: true}
  - {target: "streaming_turn_model:load_qwen_omni", stage: model_load, cuda_sync: true, reset_cuda_peak: true}

  # Reading the recording.
  - streaming_turn_model_directly:_decode_audio_exact=audio_decode
  - streaming_turn_model_directly:_timestamp_array=video_timestamp_index
  - streaming_turn_model_directly:CausalSourceAV.__init__=media_reader_init
  - streaming_turn_model_directly:CausalSourceAV.frames=media_frames
  - streaming_turn_model_directly:CausalSourceAV.audio_slice=media_audio_slice

  # The work on each state.
  - streaming_turn_model:_prepare_conversation=processor
  - {target: "streaming_turn_model:clone_cache", stage: cache_clone, cuda_sync: true}
  - streaming_turn_model:_multimodal_embeddings=multimodal_merge_total
  - streaming_turn_model:_append_embeddings=append_total
  - streaming_turn_model:_read_open_state=readout_total
  - streaming_turn_model:OpenStreamReplayExtractor._prepare_pieces=prepare_piece_total
  - streaming_turn_model:OpenStreamReplayExtractor._cache_from_intervals=rolling_cache_rebuild
  - streaming_turn_model:CompletedBlockPieceCache.put=completed_block_cache_store
  - streaming_turn_model:CompletedBlockPieceCache.get_many=completed_block_cache_lookup
  - torch:save=output_save

  # The model, as that program's loader returns it.
  - {target: "streaming_turn_model:load_qwen_omni()[0].get_audio_features", stage: audio_tower, cuda_sync: true}
  - {target: "streaming_turn_model:load_qwen_omni()[0].get_video_features", stage: video_tower, cuda_sync: true}
  - {target: "streaming_turn_model:load_qwen_omni()[0].get_rope_index", stage: tmrope, cuda_sync: true}
  - {target: "streaming_turn_model:load_qwen_omni()[0].model.forward", stage: thinker_forward, cuda_sync: true}

  # The same four stages in any program that builds the thinker through transformers.
  - target: transformers.models.qwen2_5_omni.modeling_qwen2_5_omni:Qwen2_5OmniThinkerForConditionalGeneration.get_audio_features
    stage: audio_tower
    cuda_sync: true
    optional: true
  - target: transformers.models.qwen2_5_omni.modeling_qwen2_5_omni:Qwen2_5OmniThinkerForConditionalGeneration.get_video_features
    stage: video_tower
    cuda_sync: true
    optional: true
  - target: transformers.models.qwen2_5_omni.modeling_qwen2_5_omni:Qwen2_5OmniThinkerForConditionalGeneration.get_rope_index
    stage: tmrope
    cuda_sync: true
    optional: true
  - target: transformers.models.qwen2_5_omni.modeling_qwen2_5_omni:Qwen2_5OmniThinkerTextModel.forward
    stage: thinker_forward
    cuda_sync: true
    optional: true

advice:
  model_load: Loading is paid once for each process. Keep the model in memory and give it several recordings.
  media_frames: Overlapping prefixes ask for the same frames. Decode and resize each sampled frame once, ahead of the loop, and keep it.
  processor: This runs on the CPU while the GPU waits. Prepare the next prefixes on another thread, or a block's prefixes in one call.
  audio_tower: The audio prefixes of a block are short, and each is encoded alone. Pad them to one length and encode them as a batch.
  video_tower: Neighbouring states see the same frames. Keep each frame's embeddings, and encode new frames of one size together.
  tmrope: Position ids depend only on the layout of the input, and a few layouts recur in every block. Compute each once.
  thinker_forward: A batch of one leaves most of the GPU idle. Put several recordings, or the branches of one prefix, in each pass.
  cache_clone: Every branch copies the whole KV cache. Extend the shared cache instead, and cut it back to its old length afterwards.
