//! Every key of Nomad 1.6.3's agent configuration and some newer ones, with what it holds and how files merge on it.

use Kind::{Block, Duration, Flag, Float, Integer, List, Named, Opaque, Size, Text};

use crate::layer::join;

/// Unless a kind says otherwise, a later file's value replaces an earlier one only if it is not
/// empty: not `""`, `0`, `false` or `[]`.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Text,
    Flag,
    Integer,
    Float,
    Duration,
    /// Bytes, such as `"100GB"`.
    Size,
    List,
    /// A list to which later files add.
    Appended,
    /// Replaces an earlier value even when empty. A block replaces an earlier one whole.
    Always(&'static Kind),
    /// Keys, in groups of one kind whose names are separated by spaces.
    Block(&'static [(&'static str, Kind)]),
    /// A block whose keys or labels the user chooses.
    Named(&'static Kind),
    /// A block that something else decodes.
    Opaque,
}

impl Kind {
    /// The keys of a block.
    pub fn keys(self) -> impl Iterator<Item = (&'static str, Self)> {
        let groups = if let Block(groups) = self { groups } else { &[] };
        groups.iter().flat_map(|&(names, kind)| names.split(' ').map(move |name| (name, kind)))
    }
}

/// The dotted path of each key that holds no other known keys. Labels are left out.
pub(crate) fn leaves(path: &str, kind: Kind) -> Vec<String> {
    match kind {
        Kind::Always(inner @ Block(_)) | Named(inner @ (Block(_) | Kind::Always(Block(_)))) => {
            leaves(path, *inner)
        }
        Block(_) => kind.keys().flat_map(|(key, kind)| leaves(&join(path, key), kind)).collect(),
        _ => vec![path.to_owned()],
    }
}

/// A flag that a later file can turn off again.
const SWITCH: Kind = Kind::Always(&Flag);
const MAP: Kind = Named(&Kind::Always(&Text));
const ADDRESSES: Kind = Block(&[("http rpc serf", Text)]);

pub(crate) const ROOT: Kind = Block(&[
    ("name region datacenter data_dir plugin_dir bind_addr", Text),
    ("log_level log_file syslog_facility", Text),
    ("log_json log_include_location enable_syslog enable_debug", Flag),
    ("leave_on_interrupt leave_on_terminate disable_anonymous_signature", Flag),
    ("disable_update_check", SWITCH),
    ("log_rotate_bytes log_rotate_max_files", Integer),
    ("log_rotate_duration", Duration),
    ("addresses advertise", ADDRESSES),
    ("ports", Block(&[("http rpc serf", Integer)])),
    ("http_api_response_headers", MAP),
    ("http_allowed_origins", Kind::Appended),
    ("plugin", Named(&Kind::Always(&Block(&[("args", List), ("config", Opaque)])))),
    ("eventlog reporting rpc", Opaque),
    ("acl", ACL),
    ("audit", AUDIT),
    ("autopilot", AUTOPILOT),
    ("client", CLIENT),
    ("consul", CONSUL),
    ("limits", LIMITS),
    ("sentinel", Block(&[("import", Named(&Block(&[("path", Text), ("args", List)])))])),
    ("server", SERVER),
    ("telemetry", TELEMETRY),
    ("tls", TLS),
    ("ui", UI),
    ("vault", VAULT),
]);

const LIMITS: Kind = Block(&[
    ("http_max_conns_per_client rpc_max_conns_per_client", Kind::Always(&Integer)),
    ("https_handshake_timeout rpc_handshake_timeout", Kind::Always(&Duration)),
]);

const SERVER_JOIN: Kind =
    Block(&[("retry_join start_join", List), ("retry_max", Integer), ("retry_interval", Duration)]);

const SERVER: Kind = Block(&[
    ("enabled non_voting_server rejoin_after_leave", Flag),
    ("enable_event_broker", SWITCH),
    ("data_dir authoritative_region encrypt license_path redundancy_zone upgrade_version", Text),
    ("bootstrap_expect protocol_version retry_max event_buffer_size", Integer),
    ("job_default_priority job_max_priority job_tracked_versions", Integer),
    ("raft_protocol raft_multiplier raft_snapshot_threshold raft_trailing_logs", Integer),
    ("num_schedulers", Kind::Always(&Integer)),
    ("max_heartbeats_per_second deploy_query_rate_limit", Float),
    ("heartbeat_grace min_heartbeat_ttl failover_heartbeat_ttl", Duration),
    ("retry_interval raft_snapshot_interval", Duration),
    ("job_gc_interval job_gc_threshold eval_gc_threshold batch_eval_gc_threshold", Duration),
    ("deployment_gc_threshold node_gc_threshold acl_token_gc_threshold", Duration),
    (
        "csi_volume_claim_gc_interval csi_volume_claim_gc_threshold csi_plugin_gc_threshold",
        Duration,
    ),
    ("root_key_gc_interval root_key_gc_threshold root_key_rotation_threshold", Duration),
    ("job_max_source_size", Size),
    ("job_max_count", Integer),
    ("start_timeout", Duration),
    ("oidc_issuer", Text),
    ("enabled_schedulers retry_join start_join", Kind::Appended),
    ("server_join", SERVER_JOIN),
    ("default_scheduler_config", Kind::Always(&SCHEDULER)),
    (
        "plan_rejection_tracker",
        Block(&[("enabled", SWITCH), ("node_threshold", Integer), ("node_window", Duration)]),
    ),
    ("raft_boltdb", Block(&[("no_freelist_sync", Flag)])),
    (
        "search",
        Block(&[("fuzzy_enabled", SWITCH), ("limit_query limit_results min_term_length", Integer)]),
    ),
]);

const SCHEDULER: Kind = Block(&[
    ("scheduler_algorithm", Text),
    ("node_limit_for_feasibility_checks", Integer),
    ("memory_oversubscription_enabled reject_job_registration pause_eval_broker", Flag),
    (
        "preemption_config",
        Block(&[
            ("system_scheduler_enabled sysbatch_scheduler_enabled", SWITCH),
            ("batch_scheduler_enabled service_scheduler_enabled", SWITCH),
        ]),
    ),
]);

const CLIENT: Kind = Block(&[
    ("enabled disable_remote_exec bridge_network_hairpin_mode", Flag),
    ("no_host_uuid bind_wildcard_default_host_network nomad_service_discovery", SWITCH),
    ("state_dir alloc_dir node_class node_pool network_interface", Text),
    ("cgroup_parent reservable_cores", Text),
    ("host_volumes_dir host_volume_plugin_dir common_plugin_dir", Text),
    ("alloc_mounts_dir preferred_address_family bridge_network_subnet_ipv6", Text),
    ("cpu_disable_dmidecode gc_volumes_on_node_gc", Flag),
    ("node_max_allocs", Integer),
    ("users", Block(&[("dynamic_user_min dynamic_user_max", Integer)])),
    ("cni_path cni_config_dir bridge_network_name bridge_network_subnet", Text),
    ("network_speed cpu_total_compute memory_total_mb disk_total_mb disk_free_mb", Integer),
    ("min_dynamic_port max_dynamic_port client_min_port client_max_port", Integer),
    ("gc_max_allocs gc_parallel_destroys", Integer),
    ("gc_disk_usage_threshold gc_inode_usage_threshold", Float),
    ("gc_interval max_kill_timeout", Duration),
    ("servers", Kind::Appended),
    ("meta options chroot_env", MAP),
    ("server_join", SERVER_JOIN),
    ("reserved", Block(&[("cpu memory disk", Integer), ("cores reserved_ports", Text)])),
    ("host_network", Named(&Kind::Always(&Block(&[("cidr interface reserved_ports", Text)])))),
    ("host_volume", Named(&Kind::Always(&Block(&[("path", Text), ("read_only", Flag)])))),
    ("drain_on_shutdown", Block(&[("deadline", Duration), ("force ignore_system_jobs", SWITCH)])),
    ("artifact", ARTIFACT),
    ("template", TEMPLATE),
    ("stats fingerprint", Opaque),
]);

const ARTIFACT: Kind = Block(&[
    ("http_read_timeout gcs_timeout git_timeout hg_timeout s3_timeout", Duration),
    ("http_max_size decompression_size_limit", Size),
    ("decompression_file_count_limit", Kind::Always(&Integer)),
    ("disable_filesystem_isolation disable_artifact_inspection", SWITCH),
    ("filesystem_isolation_extra_paths", List),
    ("set_environment_variables", Text),
]);

const TEMPLATE: Kind = Block(&[
    ("function_denylist function_blacklist", Kind::Always(&List)),
    ("disable_file_sandbox use_client_consul_token", Flag),
    ("max_stale block_query_wait", Duration),
    ("wait wait_bounds", Block(&[("min max", Duration)])),
    (
        "consul_retry vault_retry nomad_retry",
        Block(&[("attempts", Kind::Always(&Integer)), ("backoff max_backoff", Duration)]),
    ),
]);

const ACL: Kind = Block(&[
    ("enabled", Flag),
    ("replication_token", Text),
    ("token_ttl policy_ttl role_ttl token_min_expiration_ttl token_max_expiration_ttl", Duration),
]);

const TLS: Kind = Block(&[
    ("http rpc rpc_upgrade_mode verify_server_hostname verify_https_client", Flag),
    ("tls_prefer_server_cipher_suites", Flag),
    ("ca_file cert_file key_file tls_cipher_suites tls_min_version", Text),
]);

const AUDIT: Kind = Block(&[
    ("enabled", SWITCH),
    ("filter", Named(&Block(&[("type", Text), ("endpoints stages operations", List)]))),
    (
        "sink",
        Named(&Block(&[
            ("type delivery_guarantee format mode path", Text),
            ("rotate_bytes rotate_max_files", Integer),
            ("rotate_duration", Duration),
        ])),
    ),
]);

const AUTOPILOT: Kind = Block(&[
    ("cleanup_dead_servers enable_redundancy_zones", SWITCH),
    ("disable_upgrade_migration enable_custom_upgrades", SWITCH),
    ("last_contact_threshold server_stabilization_time", Duration),
    ("max_trailing_logs min_quorum", Integer),
]);

const IDENTITY: Kind = Block(&[
    ("aud", List),
    ("env file", SWITCH),
    ("filepath", Text),
    ("ttl", Duration),
    ("extra_claims", MAP),
]);

const CONSUL: Kind = Block(&[
    ("service_identity task_identity", IDENTITY),
    ("name address auth token namespace ca_file cert_file key_file", Text),
    ("grpc_address grpc_ca_file", Text),
    ("client_service_name client_http_check_name server_service_name", Text),
    ("server_http_check_name server_serf_check_name server_rpc_check_name", Text),
    ("allow_unauthenticated auto_advertise checks_use_advertise", SWITCH),
    ("service_auth_method task_auth_method", Text),
    ("client_auto_join server_auto_join ssl share_ssl verify_ssl", SWITCH),
    ("tags", Kind::Appended),
    ("builtin", SWITCH),
    ("bind_addr dns_bind_addr datacenter dns_token", Text),
    ("http_port dns_port", Integer),
    ("client_failures_before_critical client_failures_before_warning", Integer),
    ("server_failures_before_critical server_failures_before_warning", Integer),
    ("timeout", Duration),
]);

const VAULT: Kind = Block(&[
    ("default_identity", IDENTITY),
    ("enabled allow_unauthenticated tls_skip_verify", SWITCH),
    ("name address token namespace create_from_role jwt_auth_backend_path", Text),
    ("ca_file ca_path cert_file key_file tls_server_name", Text),
    ("task_token_ttl connection_retry_interval", Duration),
]);

const TELEMETRY: Kind = Block(&[
    ("disable_hostname use_node_name prometheus_metrics", Flag),
    ("publish_allocation_metrics publish_node_metrics", Flag),
    ("disable_dispatched_job_summary_metrics disable_rpc_rate_metrics_labels", Flag),
    ("filter_default", SWITCH),
    ("disable_allocation_hook_metrics disable_quota_utilization_metrics", Flag),
    ("include_alloc_metadata_in_metrics", Flag),
    ("collection_interval in_memory_collection_interval in_memory_retention_period", Duration),
    ("prefix_filter datadog_tags allowed_metadata_keys_in_metrics", List),
    ("statsite_address statsd_address datadog_address", Text),
    ("circonus_api_token circonus_api_app circonus_api_url circonus_submission_interval", Text),
    ("circonus_submission_url circonus_check_id circonus_check_force_metric_activation", Text),
    ("circonus_check_instance_id circonus_check_search_tag circonus_check_display_name", Text),
    ("circonus_check_tags circonus_broker_id circonus_broker_select_tag", Text),
]);

const UI: Kind = Block(&[
    ("enabled show_cli_hints", SWITCH),
    ("consul vault", Block(&[("ui_url", Text)])),
    ("label", Block(&[("text background_color text_color", Text)])),
    (
        "content_security_policy",
        Block(&[
            ("connect_src default_src form_action frame_ancestors", List),
            ("img_src script_src style_src", List),
        ]),
    ),
]);
