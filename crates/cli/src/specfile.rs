//! The files that describe a namespace, a node pool, a variable or a volume: HCL, or the API's JSON.

use herder_hcl::{Diagnostics, Source};
use herder_model::Time;
use herder_model::job::ConstraintSpec;
use herder_wire::{
    Map, Namespace, NamespaceCapabilities, NamespaceNodePoolConfiguration, NodePool,
    NodePoolSchedulerConfiguration, Variable, Volume, VolumeCapability,
};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::error::{Result, fail};

#[derive(Default, Deserialize)]
#[serde(default)]
struct NamespaceFile {
    name: String,
    description: String,
    quota: String,
    capabilities: Option<Capabilities>,
    node_pool_config: Option<PoolRules>,
    meta: Map<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Capabilities {
    enabled_task_drivers: Vec<String>,
    disabled_task_drivers: Vec<String>,
    enabled_network_modes: Vec<String>,
    disabled_network_modes: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PoolRules {
    default: String,
    allowed: Option<Vec<String>>,
    denied: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PoolFile {
    node_pool: Map<Pool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pool {
    description: String,
    meta: Map<String>,
    scheduler_config: Option<PoolScheduler>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PoolScheduler {
    scheduler_algorithm: String,
    memory_oversubscription_enabled: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct VariableFile {
    namespace: String,
    path: String,
    create_index: u64,
    modify_index: u64,
    create_time: i64,
    modify_time: i64,
    items: Map<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct VolumeFile {
    id: String,
    namespace: String,
    name: String,
    #[serde(rename = "type")]
    kind: String,
    plugin_id: String,
    node_id: String,
    node_pool: String,
    host_path: String,
    capacity: String,
    capacity_min: String,
    capacity_max: String,
    capability: Vec<Modes>,
    constraint: Vec<Condition>,
    parameters: Map<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Modes {
    access_mode: String,
    attachment_mode: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    attribute: String,
    operator: String,
    value: String,
}

/// JSON has the file's keys, as in `plugin_id`, and not the API's.
pub fn volume(source: &Source) -> Result<Volume> {
    let name = source.name();
    if source.text().trim().is_empty() {
        return fail(format!("{name} is empty; `herder volume init` writes an example"));
    }
    let file: VolumeFile = match source.text().trim_start().starts_with('{') {
        true => decode(&herder_hcl::parse_json(source)?)?,
        false => decode(&herder_hcl::parse_hcl1(source)?)?,
    };
    if file.kind != "host" {
        let cause = match file.kind.as_str() {
            "" => "the volume has no type",
            _ => "herder has only host volumes, and no CSI",
        };
        return fail(format!("{name}: {cause}; the file needs type = \"host\""));
    }
    let bytes = |key: &str, text: &str| match herder_config::bytes(text) {
        None if !text.is_empty() => {
            fail(format!("{name}: {key} is {text:?}; write a size like \"10GiB\""))
        }
        size => Ok(size.unwrap_or(0)),
    };
    let capabilities = file.capability.into_iter().map(|Modes { access_mode, attachment_mode }| {
        VolumeCapability { access_mode, attachment_mode }
    });
    let constraints =
        file.constraint.into_iter().map(|Condition { attribute, operator, value }| {
            let operator = if operator.is_empty() { "=".to_owned() } else { operator };
            ConstraintSpec { attribute, value, operator }
        });
    Ok(Volume {
        capacity_bytes: bytes("capacity", &file.capacity)?,
        requested_capacity_min_bytes: bytes("capacity_min", &file.capacity_min)?,
        requested_capacity_max_bytes: bytes("capacity_max", &file.capacity_max)?,
        requested_capabilities: capabilities.collect(),
        constraints: constraints.collect(),
        id: file.id,
        namespace: file.namespace,
        name: file.name,
        plugin_id: file.plugin_id,
        node_id: file.node_id,
        node_pool: file.node_pool,
        host_path: file.host_path,
        parameters: file.parameters,
        ..Volume::default()
    })
}

pub fn variable(source: &Source, json: bool) -> Result<Variable> {
    read(source, json, |file: VariableFile| {
        Ok(Variable {
            namespace: file.namespace,
            path: file.path,
            create_index: file.create_index,
            modify_index: file.modify_index,
            create_time: Time::from_unix_nanos(file.create_time),
            modify_time: Time::from_unix_nanos(file.modify_time),
            items: file.items,
            lock: None,
        })
    })
}

pub fn namespace(source: &Source, json: bool) -> Result<Namespace> {
    let namespace = read(source, json, |file: NamespaceFile| {
        Ok(Namespace {
            name: file.name,
            description: file.description,
            quota: file.quota,
            capabilities: file.capabilities.map(|drivers| NamespaceCapabilities {
                enabled_task_drivers: drivers.enabled_task_drivers,
                disabled_task_drivers: drivers.disabled_task_drivers,
                enabled_network_modes: drivers.enabled_network_modes,
                disabled_network_modes: drivers.disabled_network_modes,
            }),
            node_pool_configuration: file.node_pool_config.map(
                |PoolRules { default, allowed, denied }| NamespaceNodePoolConfiguration {
                    default,
                    allowed,
                    denied,
                },
            ),
            meta: file.meta,
            ..Namespace::default()
        })
    })?;
    if namespace.name.is_empty() {
        return fail("the file gives the namespace no name; add one, as in name = \"team\"");
    }
    Ok(namespace)
}

pub fn node_pool(source: &Source, json: bool) -> Result<NodePool> {
    read(source, json, |mut file: PoolFile| {
        let (Some((name, pool)), true) = (file.node_pool.pop_first(), file.node_pool.is_empty())
        else {
            return fail("the file must hold exactly one block such as node_pool \"name\" {}");
        };
        Ok(NodePool {
            name,
            description: pool.description,
            meta: pool.meta,
            scheduler_configuration: pool.scheduler_config.map(|config| {
                NodePoolSchedulerConfiguration {
                    scheduler_algorithm: config.scheduler_algorithm,
                    memory_oversubscription_enabled: config.memory_oversubscription_enabled,
                }
            }),
            ..NodePool::default()
        })
    })
}

fn read<File: DeserializeOwned, T: DeserializeOwned>(
    source: &Source,
    json: bool,
    from_hcl: impl FnOnce(File) -> Result<T>,
) -> Result<T> {
    if json || source.text().trim_start().starts_with('{') {
        return Ok(herder_hcl::read_json(source, "a specification").map_err(Diagnostics::from)?);
    }
    source.require_text().map_err(Diagnostics::from)?;
    from_hcl(decode(&herder_hcl::parse_hcl1(source)?)?)
}

fn decode<File: DeserializeOwned>(body: &herder_hcl::Body) -> Result<File> {
    let mut found = Diagnostics::new();
    match herder_hcl::decode(body, &mut found) {
        Some(file) if !found.has_errors() => Ok(file),
        _ => Err(found.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(text: &str) -> Source {
        Source::new("spec", text.as_bytes()).unwrap()
    }

    #[test]
    fn hcl_and_json_say_the_same() {
        let hcl = "\u{feff}name = \"a\"\r\ncapabilities { disabled_task_drivers = [\"exec\"] }\r\nmeta { n = 1 }";
        let json = r#"{"Name": "a", "Capabilities": {"DisabledTaskDrivers": ["exec"]}, "Meta": {"n": "1"}}"#;
        assert_eq!(
            namespace(&source(hcl), false).unwrap(),
            namespace(&source(json), false).unwrap()
        );

        let hcl = r#"node_pool "p" { scheduler_config { scheduler_algorithm = "spread" } }"#;
        let json = r#"{"Name": "p", "SchedulerConfiguration": {"SchedulerAlgorithm": "spread"}}"#;
        assert_eq!(
            node_pool(&source(hcl), false).unwrap(),
            node_pool(&source(json), true).unwrap()
        );
        assert_eq!(node_pool(&source("node_pool \"p\" {}"), false).unwrap().name, "p");
    }

    #[test]
    fn a_variable_printed_as_hcl_reads_back_the_same() {
        let odd = ["a.b", "", "1", "true", "${x} $${y} %{z} ${", "\"\\\r\n\t\u{1b}\0", "日本"];
        let one = Variable {
            namespace: "team".into(),
            path: "a/b".into(),
            modify_index: 7,
            modify_time: Time::from_unix_nanos(1_798_215_380_063_847_043),
            items: odd
                .into_iter()
                .chain(["plain"])
                .map(|text| (text.into(), text.into()))
                .collect(),
            ..Variable::default()
        };
        assert_eq!(variable(&source(&crate::views::variable::hcl(&one)), false).unwrap(), one);
    }

    #[test]
    fn a_volume_has_the_same_keys_in_hcl_and_json() {
        let hcl = r#"type = "host"
            capacity_min = "1KiB"
            constraint { attribute = "${node.class}" value = "db" }
            parameters { mode = "0750" }"#;
        let json = r#"{"type": "host", "capacity_min": "1024", "parameters": {"mode": "0750"},
            "constraint": [{"attribute": "${node.class}", "operator": "=", "value": "db"}]}"#;
        let read = volume(&source(hcl)).unwrap();
        assert_eq!(read, volume(&source(json)).unwrap());
        assert_eq!((read.requested_capacity_min_bytes, read.constraints.len()), (1024, 1));
        for (text, want) in [
            (" \n", "spec is empty; "),
            ("# nothing", "spec: the volume has no type"),
            ("{}", "spec: the volume has no type"),
            ("type = \"csi\"", "no CSI"),
            ("type = \"host\"\ncapacity = \"x\"", "10GiB"),
        ] {
            assert!(volume(&source(text)).unwrap_err().to_string().contains(want), "{text}");
        }
    }

    #[test]
    fn mistakes_are_named() {
        let cases = [
            ("", "spec is empty"),
            ("# nothing", "exactly one"),
            ("{“Name”: 5}", "a curly quote"),
            ("node_pool \"a\" {}\nnode_pool \"b\" {}", "exactly one"),
            ("node_pool \"a\" { descripton = \"x\" }", "descripton"),
            ("{\"Name\": 5}", "spec:1:10"),
        ];
        for (text, want) in cases {
            let error = node_pool(&source(text), false).unwrap_err().to_string();
            assert!(error.contains(want), "{text}: {error}");
        }
        assert!(
            namespace(&source("quota = \"q\""), false).unwrap_err().to_string().contains("no name")
        );
    }
}
