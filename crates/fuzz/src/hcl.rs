//! A file, read as a job in each syntax and as an agent's configuration.

use herder_config::{Draft, Flags, Machine};
use herder_hcl::{Diagnostics, Host, Inputs, Source};
use herder_jobspec::JobFile;
use herder_model::job::{Defaults, JobSpec, Problems, Resolved, diff};

use crate::{code_blocks, raw_strings};

/// What follows this line is a variable file.
const DIVIDER: &str = "\n---\n";

struct Sealed;

impl Host for Sealed {
    fn fill_random(&self, bytes: &mut [u8]) {
        bytes.fill(7);
    }
}

pub fn run(input: &[u8]) {
    let whole = match Source::new("input", input) {
        Ok(source) => source,
        Err(found) => return explain(&found),
    };
    let (text, variables) = whole.text().split_once(DIVIDER).unwrap_or((whole.text(), ""));
    let (Ok(source), Ok(variables)) = (Source::new("job", text), Source::new("vars", variables))
    else {
        return;
    };
    let inputs = Inputs { var_files: vec![variables], ..Inputs::default() };
    job(herder_jobspec::parse(&source, &inputs, &Sealed));
    job(herder_jobspec::parse_hcl1(&source));
    config(source);
}

fn job(file: Result<JobFile, Diagnostics>) {
    let file = match file {
        Ok(file) => file,
        Err(found) => return explain(&found),
    };
    let Resolved { job, warnings } = match herder_jobspec::resolve(&file.spec, &Defaults::default())
    {
        Ok(resolved) => resolved,
        Err(Problems(problems)) => return explain(&file.errors_at(&problems)),
    };
    file.warnings_at(&[warnings, herder_jobspec::unsupported(&job)].concat()).render(false);
    diff(None, Some(&job), true);

    // The command line sends a job as JSON, and the server must make the same of that.
    let sent = serde_json::to_vec(&file.spec).expect("a job can be written as JSON");
    let received: JobSpec = serde_json::from_slice(&sent).expect("a job's JSON can be read");
    received.resolve(&Defaults::default()).expect("a job is still valid after being sent");
}

fn config(source: Source) {
    let mut found = Diagnostics::new();
    let scratch_dir = "/scratch".as_ref();
    let machine = Machine {
        hostname: "h",
        interfaces: &[],
        scratch_dir,
        lookup: &|_| Vec::new(),
        env: &|_| None,
    };
    let flags = Flags { dev: true, ..Flags::default() };
    let draft = Draft::new(&[source], &flags, &mut found);
    if draft.and_then(|draft| draft.resolve(&machine, &mut found)).is_none() {
        explain(&found);
    }
}

fn explain(found: &Diagnostics) {
    assert!(found.has_errors(), "a file was refused without an error");
    found.render(false);
}

pub fn seeds() -> Vec<Vec<u8>> {
    let examples = [
        include_str!("../../../examples/docker.nomad.hcl"),
        include_str!("../../../examples/hello.nomad.hcl"),
        include_str!("../../../examples/web.nomad.hcl"),
    ];
    let pages = [
        include_str!("../../../docs/reference/configuration.md"),
        include_str!("../../../docs/production.md"),
        include_str!("../../../docs/jobs.md"),
        include_str!("../../../docs/reference/services.md"),
    ];
    let tests = [
        include_str!("../../core/config/tests/it/settings.rs"),
        include_str!("../../core/hcl/tests/it/files.rs"),
        include_str!("../../core/hcl/tests/it/syntax.rs"),
        include_str!("../../core/jobspec/tests/it/reading.rs"),
        include_str!("../../core/jobspec/tests/it/resolving.rs"),
    ];
    let files = (examples.into_iter())
        .chain(pages.into_iter().flat_map(|page| code_blocks(page, "hcl")))
        .chain(tests.into_iter().flat_map(raw_strings));

    let prelude = include_str!("../../core/hcl/tests/it/prelude.hcl");
    let cases = include_str!("../../core/hcl/tests/it/expressions.txt").lines();
    let expressions = cases.filter_map(|case| case.split_once(" ⇒ ")).map(|(expression, _)| {
        let refers = expression.contains("var.") || expression.contains("local.");
        format!("{}x = {expression}\n", if refers { prelude } else { "" })
    });
    let with_variables = format!("{prelude}{DIVIDER}l = [\"c\"]\nm = {{ a = 1 }}\n");
    files.map(str::to_owned).chain(expressions).chain([with_variables]).map(Vec::from).collect()
}
