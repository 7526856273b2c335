use super::Pairs;
use crate::job::Config;

blocks! {
    /// Its items fill in `${secret.NAME.KEY}` on the node.
    Secret, SecretSpec {
        "Name" plain name: String as label,
        "Provider" plain provider: String,
        "Path" plain path: String,
        "Config" plain config: Config,
        /// For a provider that is a plugin.
        "Env" plain env: Pairs,
    }
}

impl Secret {
    pub const NOMAD: &str = "nomad";
    pub const VAULT: &str = "vault";
    /// How the attributes begin that tell of a node's providers.
    pub const ATTRIBUTES: &str = "plugins.secrets.";

    /// A node that has the provider says its version there.
    pub fn provider_attribute(provider: &str) -> String {
        format!("{}{provider}.version", Self::ATTRIBUTES)
    }

    pub fn is_from_plugin(&self) -> bool {
        ![Self::NOMAD, Self::VAULT].contains(&&*self.provider)
    }

    pub fn setting(&self, key: &str) -> Option<&str> {
        self.config.get(key)?.as_str()
    }
}
