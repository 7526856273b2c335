use std::path::PathBuf;

use crate::error::Outcome;
use crate::frame::Local;
use crate::output::Ui;
use crate::{input, output};

const HCL: &str = r#"# A group asks for it with a volume block whose source is this name.
name      = "data"
type      = "host"
plugin_id = "mkdir"

# Which nodes may have it. node_id and node_pool also narrow that.
constraint {
  attribute = "${attr.kernel.name}"
  value     = "linux"
}

# How jobs may use it. With single-node-single-writer, one allocation writes at a time.
capability {
  access_mode     = "single-node-writer"
  attachment_mode = "file-system"
}

# For the plugin. mkdir takes mode, uid and gid.
parameters {
  mode = "0755"
}
"#;

const JSON: &str = r#"{
  "name": "data",
  "type": "host",
  "plugin_id": "mkdir",
  "constraint": [{"attribute": "${attr.kernel.name}", "value": "linux"}],
  "capability": [{"access_mode": "single-node-writer", "attachment_mode": "file-system"}],
  "parameters": {"mode": "0755"}
}
"#;

/// Write an example volume file to start from
///
/// The default FILE is volume.hcl, or volume.json. An existing file is never replaced.
#[derive(clap::Args)]
pub struct Init {
    /// host, which is the only type
    #[arg(long = "type", value_name = "TYPE", value_parser = input::one_of(&["host"]))]
    kind: Option<String>,
    /// Write it in JSON
    #[arg(long)]
    json: bool,
    file: Option<PathBuf>,
}

impl Local for Init {
    fn run(self, ui: Ui) -> Outcome {
        let (usual, text) = if self.json { ("volume.json", JSON) } else { ("volume.hcl", HCL) };
        let file = self.file.unwrap_or_else(|| usual.into());
        output::create(&file, text.as_bytes())?;
        ui.say(format!("Example volume file written to {}", file.display())).map(|()| 0)
    }
}

#[cfg(test)]
mod tests {
    use herder_hcl::Source;

    #[test]
    fn both_examples_are_the_same_volume() {
        let read = |text: &str| crate::specfile::volume(&Source::new("example", text).unwrap());
        assert_eq!(read(super::JSON).unwrap(), read(super::HCL).unwrap());
    }
}
