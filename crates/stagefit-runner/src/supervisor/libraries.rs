//! The libraries that a tree has mapped, as evidence for the levers.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader};

/// Libraries that ask the CPU itself and obey no variable: part of the path, and the name.
const IGNORING_THE_CAP: [(&str, &str); 5] = [
    ("onnxruntime", "ONNX Runtime"),
    ("/vllm/_C", "vLLM's own kernels"),
    ("libggml-cpu", "ggml"),
    ("libctranslate2", "CTranslate2"),
    ("libopenvino", "OpenVINO"),
];

#[derive(Default)]
pub(super) struct Libraries {
    ignoring_the_cap: BTreeSet<&'static str>,
    cuda: bool,
}

impl Libraries {
    pub(super) fn look(&mut self, pids: impl Iterator<Item = i32>) {
        for maps in pids.filter_map(|pid| File::open(format!("/proc/{pid}/maps")).ok()) {
            BufReader::new(maps)
                .lines()
                .map_while(Result::ok)
                .for_each(|mapping| self.note(&mapping));
        }
    }

    pub(super) fn note(&mut self, mapping: &str) {
        if mapping.contains(" r-xp ") {
            let known = IGNORING_THE_CAP.iter().filter(|(path, _)| mapping.contains(path));
            self.ignoring_the_cap.extend(known.map(|(_, name)| name));
            self.cuda |= mapping.contains("/libcuda.so");
        }
    }

    pub(super) fn ignoring_the_cap(&self) -> Vec<&'static str> {
        self.ignoring_the_cap.iter().copied().collect()
    }

    pub(super) fn has_cuda(&self) -> bool {
        self.cuda
    }
}
