use std::path::PathBuf;

use herder_hcl::Inputs;
use herder_model::job::Defaults;

use crate::error::{Attempt, Outcome, Result, fail, usage};
use crate::frame::{Local, block_on};
use crate::input;
use crate::migrate::check::files::{self, Files};
use crate::migrate::check::live;
use crate::migrate::check::report::Report;
use crate::migrate::source::SourceFlags;
use crate::output::{Ui, json};

/// Say which of Nomad's jobs and agents would run on herder
///
/// Each FILE is a job in HCL2, HCL1 or JSON, a part of an agent's configuration, or a folder that
/// is searched for both. With -from, the jobs of a running Nomad cluster are checked too, and its
/// dynamic host volumes are listed. A job is judged by the code with which a server admits it, and
/// no herder agent is needed.
///
/// The exit code is 0 if everything will run, 2 if something will not or cannot be checked, and 1
/// for an error.
#[derive(clap::Args)]
pub struct Check {
    /// Set a variable for every job that declares it; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = input::assignment)]
    var: Vec<(String, String)>,
    /// Set variables from a file; may be repeated
    #[arg(long, value_name = "FILE")]
    var_file: Vec<String>,
    /// A file or folder of one agent's configuration; may be repeated. They are checked as a whole
    #[arg(long, value_name = "CONFIG")]
    config: Vec<PathBuf>,
    /// The servers' job_max_priority, if it is not 100
    #[arg(long, value_name = "NUMBER")]
    max_priority: Option<u32>,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    /// Also show jobs' warnings, and the files that were passed over
    #[arg(long)]
    verbose: bool,
    #[arg(value_name = "FILE")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    source: SourceFlags,
}

impl Local for Check {
    fn run(self, ui: Ui) -> Outcome {
        let source = self.source.connect()?;
        if self.paths.is_empty() && self.config.is_empty() && source.is_none() {
            return usage("name job files or folders, an agent's -config, or a cluster with -from");
        }
        let mut defaults = Defaults::default();
        defaults.max_priority = self.max_priority.unwrap_or(defaults.max_priority);
        let inputs = Inputs {
            env: input::environment(),
            var_files: self.var_file.iter().map(|it| input::source(it)).collect::<Result<_>>()?,
            vars: self.var,
            ..Inputs::default()
        };
        let (files, mut report) = (Files { inputs, defaults: &defaults }, Report::default());
        self.paths.iter().try_for_each(|path| files.check(path, &mut report))?;
        if !self.config.is_empty() {
            report.configs.push(files::agent(&self.config));
        }
        match source {
            Some(source) => block_on(async {
                source.greet(ui).await?;
                report.jobs.extend(live::jobs(&source, &defaults).await?);
                let volumes = source.volumes().await.to("list Nomad's host volumes");
                volumes.map(|volumes| report.volumes = volumes)
            })?,
            None if report.is_empty() => {
                return fail(
                    "found no job and no configuration in a .nomad, .hcl, .job or .json file",
                );
            }
            None => {}
        }
        match self.json {
            true => ui.write(json(&report.json())?)?,
            false if report.is_empty() => ui.say("No jobs")?,
            false => ui.print(&report.page(self.verbose))?,
        }
        Ok(if report.is_clear() { 0 } else { 2 })
    }
}
