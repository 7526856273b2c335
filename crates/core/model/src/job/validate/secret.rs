use std::collections::BTreeSet;

use crate::job::*;

const LONGEST_NAME: usize = 128;
/// A plugin runs as the agent's user. With these, a job would choose the code that it runs.
const LOADING_CODE: &str = "PATH HOME ENV BASH_ENV BASHOPTS SHELLOPTS PS4 IFS ZDOTDIR GCONV_PATH \
    GLIBC_TUNABLES OPENSSL_CONF NODE_OPTIONS NODE_PATH JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS \
    _JAVA_OPTIONS CLASSPATH";
const LOADING_CODE_PREFIXES: [&str; 4] = ["LD_", "PYTHON", "PERL", "RUBY"];

pub(super) fn of_task(task: &Task, at: At<'_>) {
    let mut names = BTreeSet::new();
    at.each("secret", &task.secrets, |secret, at| {
        let name = &secret.name;
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
        if !(1..=LONGEST_NAME).contains(&name.len()) || !name.chars().all(is_plain) {
            at.report(format_args!(
                "needs a name of up to {LONGEST_NAME} letters, digits, - and _"
            ));
        } else if !names.insert(name.clone()) {
            at.report("another secret of the task, its group or the job has this name");
        }
        at.require("provider", &secret.provider);
        at.require("path", &secret.path);
        let setting = match &*secret.provider {
            Secret::NOMAD => "namespace",
            Secret::VAULT => "engine",
            _ => return from_plugin(secret, at),
        };
        at.flag(
            !secret.env.is_empty(),
            "env",
            "is only for a provider that is a plugin; remove it",
        );
        at.flag(
            secret.config.iter().any(|(key, value)| key != setting || !value.is_string()),
            "config",
            format_args!("may have only {setting}, which is a string"),
        );
        at.field("config").flag(
            !matches!(secret.setting("engine"), None | Some("kv" | "kv_v2")),
            "engine",
            "must be \"kv\" or \"kv_v2\"",
        );
        at.flag(
            secret.provider == Secret::VAULT && task.vault.is_none(),
            "provider",
            "needs a vault block for the task",
        );
    });
}

fn from_plugin(secret: &Secret, at: At<'_>) {
    at.flag(
        secret.provider.contains(['/', '\0']) || matches!(&*secret.provider, "." | ".."),
        "provider",
        "must be \"nomad\", \"vault\" or the name of a plugin's file, without a folder",
    );
    at.flag(!secret.config.is_empty(), "config", "is not for a plugin; use env");
    for name in secret.env.keys() {
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let loads_code = LOADING_CODE.split(' ').any(|known| known == name)
            || LOADING_CODE_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        at.flag(
            name.is_empty() || !is_plain,
            "env",
            format_args!("{name:?} is not a name of letters, digits and _"),
        );
        at.flag(
            loads_code,
            "env",
            format_args!("{name} would choose what code the plugin runs; set it in the plugin"),
        );
    }
}
