use stagefit_units::Verdict;

use crate::exit::Exit;
use crate::output::Format;

mod question;

pub(crate) use question::Question;

/// Say whether a pipeline fits a machine's memory, and what to change if it does not
///
/// It reads the deploy file, and the model's config and safetensors headers; no GPU is needed. It
/// exits with 1 only if the verdict is `does_not_fit`.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  stagefit fit --config qwen3_tts.yaml --model Qwen/Qwen3-TTS-12Hz-1.7B-Base --gpus 12GiB
  stagefit fit --config qwen3_tts.yaml --model ./checkpoint --target jetson_orin_32g
  stagefit fit --model Qwen/Qwen3-8B --max-model-len 8192 --gpus 20GiB/24GiB
  stagefit fit --config qwen3_tts.yaml --model ./checkpoint --calibrate serve.log")]
pub(crate) struct Args {
    #[command(flatten)]
    question: Question,

    #[command(flatten)]
    format: Format,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        let report = self.question.gather()?.fit()?;
        self.format.print(&report, || stagefit_report::fit::page(&report))?;
        Ok(Exit::yes_if(report.fit.verdict != Verdict::DoesNotFit))
    }
}
