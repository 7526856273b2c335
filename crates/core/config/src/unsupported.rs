//! The keys of Nomad's that herder knows but does not act on. A row goes when its feature comes.

use herder_hcl::{Diagnostic, Diagnostics};

use crate::keys::{ROOT, leaves};
use crate::layer::{Setting, join};

enum Status {
    /// The name of a feature that herder lacks so far.
    Missing(&'static str),
    /// Why the key has nothing to act on in herder.
    Moot(&'static str),
}

use Status::{Missing, Moot};

const NO_TOKEN_FILE: &str = "a task that needs the token in a file says so in an identity block";

/// Keys under a block, separated by spaces.
const UNSUPPORTED: &[(&str, &str, Status)] = &[
    ("consul", "grpc_address grpc_ca_file share_ssl", Missing("Consul's service mesh")),
    (
        "consul",
        "client_failures_before_critical client_failures_before_warning \
         server_failures_before_critical server_failures_before_warning",
        Missing("thresholds for the agent's own checks"),
    ),
    ("consul.service_identity", "filepath", Moot(NO_TOKEN_FILE)),
    ("consul.task_identity", "filepath", Moot(NO_TOKEN_FILE)),
    ("vault.default_identity", "filepath", Moot(NO_TOKEN_FILE)),
    ("vault", "connection_retry_interval", Moot("herder asks again within seconds")),
    (
        "telemetry",
        "circonus_api_token circonus_api_app circonus_api_url circonus_submission_interval \
         circonus_submission_url circonus_check_id circonus_check_force_metric_activation \
         circonus_check_instance_id circonus_check_search_tag circonus_check_display_name \
         circonus_check_tags circonus_broker_id circonus_broker_select_tag",
        Missing("sending metrics to Circonus"),
    ),
    ("telemetry", "disable_rpc_rate_metrics_labels", Moot("herder has no metrics of RPC rates")),
    (
        "telemetry",
        "disable_allocation_hook_metrics disable_quota_utilization_metrics",
        Moot("herder has no such metrics"),
    ),
    (
        "telemetry",
        "in_memory_collection_interval in_memory_retention_period",
        Moot("herder keeps no history of its metrics"),
    ),
    (
        "telemetry",
        "include_alloc_metadata_in_metrics allowed_metadata_keys_in_metrics",
        Missing("labelling metrics with a job's meta"),
    ),
    (
        "autopilot",
        "enable_redundancy_zones disable_upgrade_migration enable_custom_upgrades",
        Moot("it belongs to Nomad Enterprise"),
    ),
    ("", "sentinel reporting", Moot("it belongs to Nomad Enterprise")),
    ("", "eventlog", Moot("it serves Windows")),
    ("", "rpc", Moot("herder's agents speak HTTP/2 to each other")),
    ("", "enable_debug", Moot("herder has no Go profiler")),
    ("", "plugin_dir", Moot("herder's drivers are built in")),
    ("client", "preferred_address_family", Missing("choosing a node's address by its family")),
    ("client", "bridge_network_subnet_ipv6", Missing("a bridge with two subnets")),
    ("client", "fingerprint", Moot("herder asks no cloud about its machine")),
    ("client", "node_max_allocs", Missing("a limit on a node's allocations")),
    ("client", "alloc_mounts_dir users", Moot("it serves the exec2 driver")),
    ("client", "cpu_disable_dmidecode", Moot("herder never runs dmidecode")),
    ("server", "job_max_count", Missing("a settable limit on a job's allocations")),
    (
        "server.default_scheduler_config",
        "node_limit_for_feasibility_checks",
        Missing("a settable limit on the nodes that are compared"),
    ),
    ("server", "start_timeout", Moot("a server does not give up on starting")),
    ("ui", "show_cli_hints", Moot("herder's commands print no links")),
    ("client.artifact", "gcs_timeout hg_timeout", Missing("artifacts from GCS or Mercurial")),
    (
        "client.artifact",
        "disable_filesystem_isolation filesystem_isolation_extra_paths",
        Moot("herder does not use Landlock"),
    ),
    (
        "client.artifact",
        "disable_artifact_inspection",
        Missing("turning off the checks of artifacts"),
    ),
    (
        "client.template",
        "use_client_consul_token",
        Missing("choosing the Consul token of templates"),
    ),
    ("client.template", "nomad_retry", Moot("servers push what templates read")),
    (
        "client.template.consul_retry",
        "attempts",
        Moot("a template waits for as long as Consul is down"),
    ),
    (
        "client.template.vault_retry",
        "attempts",
        Moot("a template waits for as long as Vault is down"),
    ),
    ("client", "client_min_port client_max_port", Moot("herder's drivers are built in")),
    ("client", "network_speed", Moot("herder does not schedule by bandwidth")),
    ("client", "stats", Moot("Nomad no longer reads it either")),
    ("client.server_join", "retry_max retry_interval", Moot("a client keeps dialling its servers")),
    ("server", "authoritative_region", Missing("federation")),
    ("acl", "replication_token", Missing("federation")),
    ("server", "csi_volume_claim_gc_interval csi_volume_claim_gc_threshold", Missing("CSI")),
    ("server", "csi_plugin_gc_threshold", Missing("CSI")),
    ("server", "protocol_version", Moot("herder has no gossip protocol")),
    ("server", "rejoin_after_leave", Moot("a server that is started again always rejoins")),
    (
        "server",
        "num_schedulers enabled_schedulers plan_rejection_tracker",
        Moot("one scheduler on the leader places all jobs"),
    ),
    (
        "server",
        "max_heartbeats_per_second deploy_query_rate_limit",
        Moot("herder does not throttle these"),
    ),
    (
        "server",
        "raft_protocol raft_boltdb raft_snapshot_interval",
        Moot("herder has its own Raft log"),
    ),
    (
        "server",
        "license_path non_voting_server redundancy_zone upgrade_version",
        Moot("it belongs to Nomad Enterprise"),
    ),
];

/// To ignore these would leave keys or a cluster less guarded than the file says. Each has its
/// feature, and what to do.
const REFUSED: [(&str, &str, &str); 2] = [
    (
        "keyring",
        "a choice of how root keys are wrapped",
        "remove the block; root keys are then files in the server's data_dir, so guard that folder",
    ),
    (
        "server.client_introduction",
        "introduction tokens for clients",
        "remove the block, and use mutual TLS to decide which clients may join",
    ),
];

/// The error for a key with which the agent must not start.
pub(crate) fn refusal(path: &str) -> Option<Diagnostic> {
    let (key, feature, remedy) = REFUSED.iter().find(|(key, ..)| key.eq_ignore_ascii_case(path))?;
    let message = format!("{key} is refused: herder does not implement {feature}");
    Some(Diagnostic::error(message).help(*remedy))
}

/// A key that a file may set.
#[derive(Clone, Debug)]
pub struct Key {
    /// With dots, and without the labels of blocks.
    pub path: String,
    /// Setting it only gives a warning.
    pub is_ignored: bool,
}

/// Every key that herder knows.
pub fn catalogue() -> Vec<Key> {
    let ignored = Vec::from_iter(ignored().map(|path| path + "."));
    let key = |path| {
        let below = format!("{path}.");
        Key { is_ignored: ignored.iter().any(|it| below.starts_with(it)), path }
    };
    leaves("", ROOT).into_iter().map(key).collect()
}

fn ignored() -> impl Iterator<Item = String> {
    UNSUPPORTED.iter().flat_map(|(block, keys, _)| keys.split(' ').map(|key| join(block, key)))
}

/// Warns of each such key that asks for something. One that only turns a feature off gets its way.
pub(crate) fn warn(root: &Setting, diagnostics: &mut Diagnostics) {
    for (block, keys, status) in UNSUPPORTED {
        let role = block.split('.').next().filter(|role| matches!(*role, "client" | "server"));
        if role.is_some_and(|role| !root.is_true(&join(role, "enabled"))) {
            continue;
        }
        for path in keys.split(' ').map(|key| join(block, key)) {
            let Some(setting) = root.at(&path).filter(|setting| !setting.is_empty()) else {
                continue;
            };
            if setting.at("enabled").is_some_and(Setting::is_empty) {
                continue;
            }
            let message = match status {
                Missing(feature) => {
                    format!("{path} is ignored: herder does not implement {feature} yet")
                }
                Moot(reason) => format!("{path} has no effect: {reason}"),
            };
            // These go to the log at every start, and the line may hold a token or a key.
            diagnostics.push(Diagnostic::warning(message).near(&setting.span));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layer::child_kind;

    #[test]
    fn every_row_names_known_keys() {
        for path in ignored() {
            let kind = path.split('.').try_fold(ROOT, |kind, key| Some(child_kind(kind, key)?.1));
            assert!(kind.is_some(), "{path}");
        }
    }
}
