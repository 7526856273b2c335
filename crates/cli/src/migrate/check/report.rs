//! All that a check found, and its summary by cause.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use super::{Checked, Finding, Need, Verdict};
use crate::migrate::volume::HostVolume;
use crate::output::units::count;
use crate::output::{Page, Style, Table};

#[derive(Default)]
pub struct Report {
    pub jobs: Vec<Checked>,
    pub configs: Vec<Checked>,
    /// Those of a running cluster. They are a step to take, and no obstacle.
    pub volumes: Vec<HostVolume>,
    /// Files in folders that are neither.
    pub passed_over: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Cause<'a> {
    cause: &'a str,
    jobs: usize,
    /// Those that have no other cause.
    alone: usize,
}

impl Report {
    pub fn is_clear(&self) -> bool {
        self.jobs.iter().chain(&self.configs).all(|it| it.verdict == Verdict::Runs)
    }

    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty() && self.configs.is_empty() && self.volumes.is_empty()
    }

    fn jobs_that(&self, verdict: Verdict) -> usize {
        self.jobs.iter().filter(|job| job.verdict == verdict).count()
    }

    /// The commonest first.
    fn causes(&self) -> Vec<Cause<'_>> {
        let mut all = BTreeMap::new();
        for job in &self.jobs {
            let causes = BTreeSet::from_iter(job.obstacles.iter().map(|it| it.cause.as_str()));
            for &cause in &causes {
                let row = all.entry(cause).or_insert(Cause { cause, jobs: 0, alone: 0 });
                row.jobs += 1;
                row.alone += usize::from(causes.len() == 1);
            }
        }
        let mut all = Vec::from_iter(all.into_values());
        all.sort_by_key(|cause| Reverse(cause.jobs));
        all
    }

    pub fn json(&self) -> Value {
        json!({
            "Jobs": self.jobs,
            "Configs": self.configs,
            "Volumes": self.volumes,
            "PassedOver": self.passed_over,
            "Summary": {
                "Jobs": self.jobs.len(),
                "Runs": self.jobs_that(Verdict::Runs),
                "Refused": self.jobs_that(Verdict::Refused),
                "Unknown": self.jobs_that(Verdict::Unknown),
                "Causes": self.causes(),
            },
        })
    }

    /// An agent's warnings are always shown, since they are the settings that would be ignored.
    pub fn page(&self, verbose: bool) -> Page {
        let mut page = Page::default();
        for job in &self.jobs {
            entry(&mut page, job, "run", verbose);
        }
        for config in &self.configs {
            entry(&mut page, config, "start", true);
        }
        for volume in &self.volumes {
            page.styled(Style::Yellow, format!("volume {}: will not be copied", volume.name));
            page.line(format!("  {}", volume.next_step()));
        }
        if verbose {
            for name in &self.passed_over {
                page.styled(
                    Style::Dim,
                    format!("{name}: neither a job nor an agent's configuration"),
                );
            }
        }
        if !self.jobs.is_empty() {
            page.section(self.share());
        }
        let causes = self.causes();
        if !causes.is_empty() {
            let table =
                Table::of(&causes).column("Jobs", |it| it.jobs).column("Alone", |it| it.alone);
            page.table(table.column("Cause", |it| it.cause).done());
        }
        page
    }

    fn share(&self) -> String {
        let (runs, all) = (self.jobs_that(Verdict::Runs), self.jobs.len());
        let share =
            format!("{runs} of {} will run ({}%)", count(all as u64, "job"), runs * 100 / all);
        match self.jobs_that(Verdict::Unknown) {
            0 => share,
            unknown => format!("{share}; {unknown} could not be checked"),
        }
    }
}

fn entry(page: &mut Page, checked: &Checked, verb: &str, with_warnings: bool) {
    let (style, verdict) = match checked.verdict {
        Verdict::Runs => (Style::Green, format!("will {verb}")),
        Verdict::Refused => (Style::Red, format!("will not {verb}")),
        Verdict::Unknown => (Style::Yellow, "cannot be checked".to_owned()),
    };
    page.styled(style, format!("{}: {verdict}", checked.name));
    let line = |found: &Finding| match found.place.as_str() {
        "" => found.message.clone(),
        place => format!("{place}: {}", found.message),
    };
    for found in &checked.obstacles {
        page.line(format!("  {}", line(found)));
    }
    for need in &checked.needs {
        page.line(match need {
            Need::Namespace(name) => format!("  needs the namespace {name:?}"),
            Need::NodePool(name) => format!("  needs the node pool {name:?}"),
            Need::Region(name) => format!("  needs servers whose region is {name:?}"),
            Need::Flag(flag) => format!("  needs the flag {flag}"),
        });
    }
    for found in checked.warnings.iter().filter(|_| with_warnings) {
        page.styled(Style::Yellow, format!("  warning: {}", line(found)));
    }
}
