//! The `stagefit` binary.

fn main() -> std::process::ExitCode {
    stagefit::run()
}
