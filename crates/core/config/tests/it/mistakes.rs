use herder_config::{Diagnostics, Flags};

use crate::{BASE, config, draft, start};

#[track_caller]
fn assert_says(files: &[&str], starts: bool, wanted: &[&str]) {
    let (config, found) = start(files, &Flags::default());
    let fits = found.len() == wanted.len()
        && found.iter().zip(wanted).all(|(found, part)| found.contains(part));
    assert!(fits && config.is_some() == starts, "{files:?}\n{found:#?}");
}

#[test]
fn a_mistake_is_an_error_with_its_place() {
    let cases: &[(&str, &[&str])] = &[
        (
            "datacentre = \"a\"\nconsul { adress = \"a\" }",
            &[
                "1:1:1 unknown key \"datacentre\"; did you mean \"datacenter\"?",
                "1:2:10 unknown key \"adress\" in consul",
            ],
        ),
        ("bootstrap_expect = 1", &["did you mean server.bootstrap_expect?"]),
        ("keyring \"aead\" {}", &["keyring is refused: herder does not implement"]),
        (
            "server { client_introduction { enforcement = \"strict\" } }",
            &["server.client_introduction is refused: herder does not implement"],
        ),
        ("client { log_file = \"/a\" }", &["log_file belongs at the top level"]),
        ("data_dir = \"data\"", &["1:1:12 data_dir: \"data\" must be an absolute path"]),
        ("log_level = \"loud\"", &["is not TRACE"]),
        ("log_level {}", &["log_level is not a block"]),
        ("ui { vault { ui_url = \"javascript:1\" } }", &["must begin with http"]),
        ("ui { content_security_policy { img_src = [\"a; b\"] } }", &["is not one source"]),
        ("ports = 1", &["expected a block"]),
        ("ports { http = 70000 }", &["ports.http: 70000 is not from 1 to 65535"]),
        ("http_api_response_headers { A = \"b\\nC: d\" }", &["not a valid HTTP header"]),
        ("server { heartbeat_grace = 5 }", &["server.heartbeat_grace: \"5\" is not a duration"]),
        ("server { heartbeat_grace = \"-5s\" }", &["must not be negative"]),
        ("server { bootstrap_expect = -1 }", &["negative"]),
        ("client { servers = \"a\" }", &["expected a list"]),
        ("client { servers = [\"a:b\"] }", &["not HOST or HOST:PORT"]),
        ("client { min_dynamic_port = 40000 }", &["no port from 40000 up to 32000"]),
        ("client { node_pool = \"all\" }", &["every pool"]),
        ("client { meta { \"a..b\" = 1 } }", &["client.meta.a..b"]),
        ("client { reserved { reserved_ports = \"22,9-1\" } }", &["\"9-1\" is neither"]),
        ("client { network_interface = \"eth9\" }", &["no interface \"eth9\", only lo, docker0"]),
        ("client { host_network { cidr = \"10.0.0.0/8\" } }", &["needs a name"]),
        (
            "plugin \"docker\" {\nconfig { alow_caps = [] } }",
            &["1:2:10 unknown key \"alow_caps\" in config; did you mean"],
        ),
        ("plugin \"docker\" { config { oom_score_adj = 1001 } }", &["oom_score_adj: must be"]),
        ("plugin \"docker\" { config { image_pull_timeout = \"0s\" } }", &["image_pull_timeout:"]),
        ("plugin \"exec\" { config { denied_host_uids = \"0,9-1\" } }", &["denied_host_uids"]),
        ("plugin \"raw_exec\" { config { denied_host_gids = \"adm\" } }", &["denied_host_gids"]),
        ("consul { name = \"b\" }", &["consul.name: herder works with one Consul"]),
        ("consul { name = \"b\" }\nconsul { name = \"default\" }", &["not \"b\""]),
        ("vault { name = \"b\" }\nvault { name = \"default\" }", &["vault.name: herder works"]),
        ("bind_addr = \"10.0.0.5:80\"", &["set that in the `ports` block"]),
        ("bind_addr = \"nowhere.test\"", &["nor a name that resolves"]),
        ("bind_addr = \"{{ GetPrivateIp }}\"", &["GetPrivateIp"]),
        ("bind_addr = \"{{ GetPrivateIPs }}\"", &["this gives 172.17.0.1, 10.0.0.5"]),
        ("bind_addr = \"{{ GetInterfaceIP `wg0` }}\"", &["matches nothing"]),
    ];
    for (text, wanted) in cases {
        assert_says(&[BASE, text], false, wanted);
    }
}

#[test]
fn an_agent_needs_a_role_and_a_place_for_its_state() {
    assert_says(&[""], false, &["neither a server nor a client"]);
    assert_says(
        &["client { enabled = true, state_dir = \"/a\", alloc_dir = \"\" }"],
        false,
        &["data_dir is not set"],
    );
    assert_says(&["client { enabled = true, state_dir = \"/a\", alloc_dir = \"/b\" }"], true, &[]);
}

#[test]
fn what_herder_does_not_act_on_is_warned_of_by_name() {
    let cases = [
        (
            "server { csi_plugin_gc_threshold = \"1h\" }",
            "1:1:36: server.csi_plugin_gc_threshold is ignored",
        ),
        (
            "server { default_scheduler_config { node_limit_for_feasibility_checks = 9 } }",
            "node_limit_for_feasibility_checks is ignored",
        ),
        (
            "consul { task_identity { aud = [\"a\"], filepath = \"a\" } }",
            "consul.task_identity.filepath has no effect",
        ),
        ("server { num_schedulers = 2 }", "server.num_schedulers has no effect"),
        ("server { bootstrap_expect = 2 }", "an even number of servers"),
        ("client { artifact { hg_timeout = \"1m\" } }", "client.artifact.hg_timeout is ignored"),
        (
            "client { template { nomad_retry { attempts = 3 } } }",
            "client.template.nomad_retry has no effect",
        ),
        ("client { network_speed = 1000 }", "client.network_speed has no effect"),
        ("plugin \"docker\" { config { infra_image = \"a:1\" } }", "config.infra_image: this has"),
        (
            "plugin \"docker\" { config { infra_image_pull_timeout = \"5m\" } }",
            "config.infra_image_pull_timeout: this has no effect",
        ),
        ("plugin \"docker\" { config { nvidia_runtime = \"nvidia\" } }", "devices"),
        ("client { options { \"docker.nvidia_runtime\" = \"a\" } }", "docker.nvidia_runtime"),
        (
            "plugin \"docker\" { config { container_exists_attempts = 5 } }",
            "config.container_exists_attempts: this has no effect",
        ),
        (
            "plugin \"docker\" { config { windows_allow_insecure_container_admin = true } }",
            "config.windows_allow_insecure_container_admin: this has no effect",
        ),
        ("plugin \"raw-exec\" {}", "did you mean \"raw_exec\"?"),
        (
            "plugin \"exec\" { enabled = true }",
            "unknown key \"enabled\" in plugin.exec; it has no effect",
        ),
        ("client { options { \"driver.alowlist\" = \"\" } }", "did you mean \"driver.allowlist\"?"),
        ("client { server_join { retry_join = [\"provider=aws\"] } }", "cloud auto-join"),
        (
            "client { options { \"docker.privileged.enabled\" = 1 } }\nplugin \"docker\" { config {} }",
            "no effect beside the driver's `plugin` block",
        ),
    ];
    for (text, wanted) in cases {
        assert_says(&[BASE, text], true, &[wanted]);
    }
}

#[test]
fn turning_off_what_herder_never_does_needs_no_warning() {
    config(&[r#"
        disable_update_check = true
        consul { auto_advertise = false, server_auto_join = false }
        vault { enabled = false, address = "a" }
        acl { enabled = false }
        client { options = { "fingerprint.denylist" = "env_aws,consul" } }
    "#]);
}

#[test]
fn the_keys_of_newer_nomads_are_taken_without_a_word() {
    let text = r#"
        consul { name = "default" }
        vault { name = "default" }
        plugin "docker" { config { image_pull_timeout = "10m", oom_score_adj = -5 } }
        plugin "exec" { config { denied_host_uids = "0,10-15", denied_host_gids = 0 } }
        plugin "raw_exec" { config { denied_host_uids = "", denied_envvars = ["AWS_*"] } }
    "#;
    assert_says(&[BASE, text], true, &[]);
}

#[test]
fn no_message_shows_a_secret() {
    let text = "vault { enabled = true, token = \"hunter2\" }\nserver { encrypt = \"hunter2!\" }\n\
                client { servers = [\"provider=aws secret_access_key=hunter2\"] }";
    let mut diagnostics = Diagnostics::new();
    draft(&[BASE, text], &Flags::default(), &mut diagnostics);
    assert!(
        diagnostics.has_errors() && !diagnostics.to_string().contains("hunter2"),
        "{diagnostics}"
    );
}

#[test]
fn a_mistake_beside_a_secret_does_not_show_it() {
    let cases = [
        "vault { token = \"hunter2\", adress = \"a\" }",
        "vault { token = \"hunter2 }",
        "vault { token = hunter2 }",
        "vault { token = \"hunter2\"\n",
        "vault { tokn = \"hunter2\" }",
        "vault { token = [\"hunter2\"] }",
        "consul { auth \"me:hunter2\" }",
        "server { encrypt = \"hunter2\\q\" }",
        r#"{"consul": {"token": "hunter2"}, "ports": {"http": "x"}}"#,
        r#"{"consul": {"token": hunter2}}"#,
    ];
    for text in cases {
        let mut diagnostics = Diagnostics::new();
        draft(&[BASE, text], &Flags::default(), &mut diagnostics);
        let shown = diagnostics.to_string();
        assert!(diagnostics.has_errors() && !shown.contains("hunter2"), "{text}: {shown}");
    }
}

#[test]
fn what_tls_cannot_do_is_named() {
    let (good, weak) = ("TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305", "TLS_RSA_WITH_AES_128_CBC_SHA");
    let cases = [
        ("tls_min_version", "tls11".to_owned(), false, "begins at tls12"),
        ("tls_min_version", "ssl3".to_owned(), true, "\"ssl3\" is not"),
        ("tls_cipher_suites", format!("{good}, {weak}"), false, "does not have TLS_RSA_WITH"),
        ("tls_cipher_suites", weak.to_owned(), true, "none of these"),
        ("tls_cipher_suites", format!("{good},RC4"), true, "\"RC4\" is not"),
    ];
    for (key, value, is_error, want) in cases {
        let mut diagnostics = Diagnostics::new();
        draft(
            &[BASE, &format!("tls {{ {key} = {value:?} }}")],
            &Flags::default(),
            &mut diagnostics,
        );
        assert!(
            diagnostics.has_errors() == is_error && diagnostics.to_string().contains(want),
            "{diagnostics}"
        );
    }
}

#[test]
fn a_default_identity_that_asks_for_a_variable_or_a_file_is_warned_of() {
    let blocks = [
        ("consul", "service_identity"),
        ("consul", "task_identity"),
        ("vault", "default_identity"),
    ];
    for ((outer, block), key) in blocks.into_iter().flat_map(|it| [(it, "env"), (it, "file")]) {
        let file = format!("{outer} {{\n{block} {{\naud = [\"a\"]\n{key} = true\n}}\n}}");
        let (config, said) = crate::start(&[crate::BASE, &file], &Default::default());
        let want = format!("{outer}.{block}.{key}: it has no effect");
        assert!(config.is_some() && said.iter().any(|line| line.contains(&want)), "{said:?}");
    }
}
