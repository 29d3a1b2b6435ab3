use clap::CommandFactory;

use super::Run;
use crate::context::Context;

/// Print a completion script for a shell
#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

impl Run for Args {
    async fn run(self, _: &Context) -> anyhow::Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut crate::Cli::command(), "tetherline", &mut script);
        print!("{}", String::from_utf8_lossy(&script));
        Ok(())
    }
}
