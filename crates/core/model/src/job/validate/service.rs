use std::collections::BTreeSet;

use super::connect;
use crate::Duration;
use crate::job::*;

pub(super) fn of_group(group: &Group, at: At<'_>) {
    services(&group.services, group, AddressMode::Driver, at);
    at.each("service", &group.services, |service, at| {
        let absent = |task: &str| !task.is_empty() && group.task(task).is_none();
        at.flag(
            absent(&service.task),
            "task",
            format_args!("the group has no task {:?}", service.task),
        );
        at.each("check", &service.checks, |check, at| {
            at.flag(
                absent(&check.task),
                "task",
                format_args!("the group has no task {:?}", check.task),
            );
            at.flag(
                check.kind == CheckKind::Script && check.task.is_empty() && service.task.is_empty(),
                "task",
                "is missing; name the task in which the script runs",
            );
            at.flag(
                !check.task.is_empty()
                    && service.provider == Provider::Consul
                    && !matches!(check.kind, CheckKind::Script | CheckKind::Grpc),
                "task",
                "applies only to script and grpc checks, or with provider \"nomad\"",
            );
            at.flag(
                check.expose && service.connect.is_none(),
                "expose",
                "needs a connect block in the service",
            );
        });
        if let Some(block) = &service.connect {
            connect::connect(block, service, group, at.field("connect"));
        }
    });
}

pub(super) fn of_task(task: &Task, group: &Group, at: At<'_>) {
    services(&task.services, group, AddressMode::Alloc, at);
    let port = |label: &str, mode: AddressMode, at: At<'_>| {
        let mut ports =
            group.networks.iter().chain(&task.resources.networks).flat_map(Network::ports);
        let number = mode == AddressMode::Driver && label.parse::<u16>().is_ok_and(|port| port > 0);
        at.flag(
            !label.is_empty() && !number && !ports.any(|port| port.label == label),
            "port",
            format_args!("no network has a port {label:?}; add it, or give a number with address_mode \"driver\""),
        );
    };
    at.each("service", &task.services, |service, at| {
        at.flag(
            service.connect.is_some(),
            "connect",
            "works only in a group's service; move the service there",
        );
        at.flag(
            !service.task.is_empty() && service.task != task.name,
            "task",
            "names another task; remove it, or move the service to the group",
        );
        port(&service.port, service.address_mode, at);
        at.each("check", &service.checks, |check, at| {
            at.flag(check.expose, "expose", "works only in a group's service");
            if check.kind != CheckKind::Script {
                port(
                    if check.port.is_empty() { &service.port } else { &check.port },
                    check.address_mode,
                    at,
                );
            }
        });
    });
}

/// `foreign` is the address mode that belongs to the other level, group or task.
fn services(services: &[Service], group: &Group, foreign: AddressMode, at: At<'_>) {
    let mut all = group.services.iter().chain(group.tasks.iter().flat_map(|task| &task.services));
    let Some(provider) = all.next().map(|first| first.provider) else { return };
    let address_mode = |mode: AddressMode, at: At<'_>| {
        let level = if foreign == AddressMode::Driver { "task" } else { "group" };
        at.flag(
            mode == foreign,
            "address_mode",
            format_args!("\"{mode}\" works only in a {level}'s service"),
        );
    };
    let mut seen = BTreeSet::new();
    at.each("service", services, |service, at| {
        at.flag(
            !is_dns_label(&service.name),
            "name",
            "must have at most 63 letters, digits and dashes, and no dash at either end",
        );
        if !seen.insert((service.name.clone(), service.port.clone())) {
            at.report("another service has this name and port");
        }
        at.flag(
            service.provider != provider,
            "provider",
            format_args!("must be \"{provider}\", like that of the group's first service"),
        );
        at.flag(
            !service.address.is_empty() && service.address_mode != AddressMode::Auto,
            "address",
            "needs address_mode \"auto\"",
        );
        address_mode(service.address_mode, at);
        let mut names = BTreeSet::new();
        at.each("check", &service.checks, |each, at| {
            address_mode(each.address_mode, at);
            check(each, service, at);
            at.flag(
                foreign == AddressMode::Alloc && !names.insert(each.name.clone()),
                "name",
                "is also that of another check; give each its own",
            );
        });
        at.flag(
            service.provider == Provider::Nomad && service.connect.is_some(),
            "connect",
            "needs provider \"consul\"",
        );
    });
}

/// Each `${…}` is taken to become a few letters on the node.
fn is_dns_label(name: &str) -> bool {
    let mut known = String::new();
    let mut rest = name;
    while let Some((before, (_, after))) =
        rest.split_once("${").and_then(|(before, tail)| Some((before, tail.split_once('}')?)))
    {
        known.extend([before, "x"]);
        rest = after;
    }
    known.push_str(rest);
    (1..=63).contains(&known.len())
        && known.trim_matches('-') == known
        && known.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

fn check(check: &Check, service: &Service, at: At<'_>) {
    at.at_least("interval", check.interval, Duration::from_secs(1));
    at.at_least("timeout", check.timeout, Duration::from_secs(1));
    at.flag(
        check.address_mode == AddressMode::Auto,
        "address_mode",
        "may be \"auto\" only in the service",
    );
    match check.kind {
        CheckKind::Http => {
            at.require("path", &check.path);
            let has_host = check.path.split('/').next().is_some_and(|first| first.ends_with(':'));
            at.flag(
                has_host,
                "path",
                "must be a path such as \"/health\", without a scheme or host",
            );
            let path = check.path.split('?').next().unwrap_or_default();
            let is_escape =
                |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
            at.flag(
                !path.split('%').skip(1).all(is_escape),
                "path",
                "has a % without two hex digits; write the sign itself as %25",
            );
        }
        CheckKind::Script => {
            at.require("command", &check.command);
            at.flag(
                check.success_before_passing > 0,
                "success_before_passing",
                "does not apply to a script",
            );
            at.flag(
                check.failures_before_critical > 0,
                "failures_before_critical",
                "does not apply to a script",
            );
            at.flag(
                check.failures_before_warning > 0,
                "failures_before_warning",
                "does not apply to a script",
            );
        }
        CheckKind::Tcp | CheckKind::Grpc => {}
    }
    at.flag(
        check.kind != CheckKind::Script
            && !check.expose
            && check.port.is_empty()
            && service.port.is_empty(),
        "port",
        "is missing; set it here or in the service",
    );
    at.flag(
        check.expose && !matches!(check.kind, CheckKind::Http | CheckKind::Grpc),
        "expose",
        "applies only to http and grpc checks",
    );
    if let Some(restart) = &check.check_restart {
        at.field("check_restart").at_least("grace", restart.grace, Duration::ZERO);
        let contradicts = match check.on_update {
            OnUpdate::RequireHealthy => false,
            OnUpdate::IgnoreWarnings => !restart.ignore_warnings,
            OnUpdate::Ignore => true,
        };
        at.flag(
            contradicts,
            "on_update",
            "ignores a state for which check_restart restarts the task",
        );
    }
    if service.provider == Provider::Nomad {
        without_consul(check, at);
    }
}

fn without_consul(check: &Check, at: At<'_>) {
    const METHODS: [&str; 10] =
        ["", "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "CONNECT", "OPTIONS", "TRACE"];

    let ignores_warnings =
        check.check_restart.as_ref().is_some_and(|restart| restart.ignore_warnings);
    for (field, used) in [
        ("type", matches!(check.kind, CheckKind::Grpc | CheckKind::Script)),
        ("expose", check.expose),
        ("on_update", check.on_update == OnUpdate::IgnoreWarnings),
        ("check_restart", ignores_warnings),
        ("address_mode", check.address_mode == AddressMode::Driver),
        ("success_before_passing", check.success_before_passing > 0),
        ("failures_before_critical", check.failures_before_critical > 0),
        ("failures_before_warning", check.failures_before_warning > 0),
        ("tls_server_name", !check.tls_server_name.is_empty()),
    ] {
        at.flag(used, field, "has a value that needs provider \"consul\"");
    }
    at.flag(
        check.kind == CheckKind::Http && !METHODS.contains(&check.method.to_uppercase().as_str()),
        "method",
        format_args!("{:?} is not an HTTP method", check.method),
    );
}
