//! From a policy's text, in HCL or JSON, to its rules.
//!
//! Whatever is not understood is an error: a misspelt `deny` must not pass for a rule.

use std::collections::BTreeSet;

use herder_hcl::{
    Block, Body, Diagnostic, Diagnostics, Item, Source, Span, Value, parse_hcl1, parse_json,
};
use herder_model::Namespace;

use crate::capability::Family;
use crate::rules::Patterns;
use crate::{Level, OperatorCapability, Rules, VariableCapability};

const LARGEST_KIB: usize = 1024;
const LONGEST_LABEL: usize = 128;
const RULES: &[&str] =
    &["namespace", "node_pool", "host_volume", "node", "agent", "operator", "quota", "plugin"];

impl Rules {
    pub fn parse(text: &str) -> Result<Self, Diagnostics> {
        if text.len() > LARGEST_KIB << 10 {
            let message = format!("the rules are over the limit of {LARGEST_KIB} KiB");
            return Err(Diagnostic::error(message).into());
        }
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let source = Source::new("policy", text)?;
        let is_json = source.text().trim_start().starts_with('{');
        let body = if is_json { parse_json(&source) } else { parse_hcl1(&source) }?;
        let (mut rules, mut reader) = (Self::default(), Reader(Diagnostics::new()));
        reader.only(&body, &[], RULES);
        body.blocks().for_each(|block| reader.rule(&mut rules, block));
        if reader.0.has_errors() { Err(reader.0) } else { Ok(rules) }
    }
}

struct Reader(Diagnostics);

impl Reader {
    fn rule(&mut self, rules: &mut Rules, block: &Block) {
        match block.name.as_str() {
            "namespace" => {
                for (name, body) in self.labelled(block, "-") {
                    self.only(body, &["policy", "capabilities"], &["variables"]);
                    rules
                        .namespaces
                        .entry(name.to_owned())
                        .or_default()
                        .extend(self.set::<crate::Capability>(body));
                    for variables in body.blocks() {
                        self.paths(rules.variables.entry(name.to_owned()).or_default(), variables);
                    }
                }
            }
            "node_pool" => self.patterns(&mut rules.pools, block, "-_"),
            "host_volume" => self.patterns(&mut rules.volumes, block, "-_."),
            "node" => self.level(&mut rules.node, block),
            "agent" => self.level(&mut rules.agent, block),
            "operator" => self.operator(rules, block),
            "quota" => self.level(&mut rules.quota, block),
            "plugin" => self.level(&mut rules.plugin, block),
            _ => {}
        }
    }

    fn patterns<C: Family>(&mut self, patterns: &mut Patterns<C>, block: &Block, marks: &str) {
        for (name, body) in self.labelled(block, marks) {
            self.only(body, &["policy", "capabilities"], &[]);
            patterns.entry(name.to_owned()).or_default().extend(self.set::<C>(body));
        }
    }

    fn paths(&mut self, paths: &mut Patterns<VariableCapability>, variables: &Block) {
        self.unlabelled(variables);
        self.only(&variables.body, &[], &["path"]);
        if variables.body.items.is_empty() {
            self.error(&variables.name_span, "`variables` needs at least one `path` block");
        }
        for block in variables.body.blocks().filter(|block| block.name == "path") {
            for (path, body) in self.labelled(block, "-_~/") {
                if path.starts_with('/') {
                    self.error(&block.name_span, "no variable's path starts with `/`; remove it");
                }
                self.only(body, &["capabilities"], &[]);
                let mut set = self.set::<VariableCapability>(body);
                if set.contains(&VariableCapability::Read)
                    || set.contains(&VariableCapability::Write)
                {
                    set.insert(VariableCapability::List);
                }
                paths.entry(path.to_owned()).or_default().extend(set);
            }
        }
    }

    fn level(&mut self, levels: &mut BTreeSet<Level>, block: &Block) {
        self.only(&block.body, &["policy"], &[]);
        if block.body.attribute("policy").is_none() {
            self.error(&block.name_span, format!("`{}` needs a `policy`", block.name));
        }
        levels.extend(self.levels(block));
    }

    fn operator(&mut self, rules: &mut Rules, block: &Block) {
        self.only(&block.body, &["policy", "capabilities"], &[]);
        if block.body.items.is_empty() {
            self.error(&block.name_span, "`operator` needs a `policy` or `capabilities`");
        }
        rules.operator.extend(self.levels(block));
        let capabilities = self.given_by::<OperatorCapability>("capabilities", &block.body);
        if capabilities.contains(&OperatorCapability::Deny) {
            rules.operator.insert(Level::Deny);
        }
        rules.operator_capabilities.extend(capabilities);
    }

    fn levels(&mut self, block: &Block) -> BTreeSet<Level> {
        self.unlabelled(block);
        let set = self.given_by::<Level>("policy", &block.body);
        if block.name != "plugin" && set.last() == Some(&Level::List) {
            self.error(&block.name_span, "only `plugin` can have the policy \"list\"");
        }
        set
    }

    /// What `policy` and `capabilities` give together.
    fn set<C: Family>(&mut self, body: &Body) -> BTreeSet<C> {
        ["policy", "capabilities"]
            .into_iter()
            .flat_map(|key| self.given_by::<C>(key, body))
            .collect()
    }

    fn given_by<C: Family>(&mut self, key: &str, body: &Body) -> BTreeSet<C> {
        let mut set = BTreeSet::new();
        for attribute in body.attributes().filter(|attribute| attribute.name == key) {
            let span = &attribute.value_span;
            match (attribute.name.as_str(), &attribute.value) {
                (_, Value::Null) => {}
                ("policy", value) if *value == Value::from("") => {}
                ("policy", value) => {
                    let sets = self.one_of("policy", C::POLICIES, value, span);
                    set.extend(sets.into_iter().flatten().copied().flatten().copied());
                }
                ("capabilities", Value::List(values)) => {
                    set.extend(
                        values
                            .iter()
                            .filter_map(|value| self.one_of("capability", C::NAMES, value, span)),
                    );
                }
                ("capabilities", _) => self.error(span, "`capabilities` must be a list"),
                _ => {}
            }
        }
        set
    }

    fn one_of<T: Copy>(
        &mut self,
        what: &str,
        known: &[(&str, T)],
        value: &Value,
        span: &Span,
    ) -> Option<T> {
        let text = value.to_text().unwrap_or_default();
        let found = known.iter().find(|(name, _)| *name == text).map(|(_, found)| *found);
        if found.is_none() {
            let names: Vec<_> = known.iter().map(|(name, _)| *name).collect();
            self.unknown(what, &text, &names, span);
        }
        found
    }

    /// The bodies of a block by their labels. JSON writes a label as one more level.
    fn labelled<'a>(&mut self, block: &'a Block, marks: &str) -> Vec<(&'a str, &'a Body)> {
        let is_variables = |inner: &Block| {
            inner.name == "variables" && inner.body.blocks().any(|path| path.name == "path")
        };
        let holds_labels = !block.body.items.is_empty()
            && block.body.attributes().next().is_none()
            && block.body.blocks().all(|inner| inner.labels.is_empty() && !is_variables(inner));
        let found = match &block.labels[..] {
            [label] => vec![(label.text.as_str(), &block.body)],
            [] if holds_labels => {
                block.body.blocks().map(|it| (it.name.as_str(), &it.body)).collect()
            }
            [] if block.name == "namespace" => vec![(Namespace::DEFAULT, &block.body)],
            _ => {
                let name = &block.name;
                self.error(
                    &block.name_span,
                    format!("write one label, as in {name} \"NAME\" {{ … }}"),
                );
                Vec::new()
            }
        };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '*' || marks.contains(c);
        for (label, body) in &found {
            if !label.chars().all(is_plain) || !(1..=LONGEST_LABEL).contains(&label.len()) {
                let rule = format!(
                    "use 1 to {LONGEST_LABEL} letters, digits or characters of \"*{marks}\""
                );
                self.error(&body.span, format!("invalid label for `{}`: {rule}", block.name));
            }
        }
        found
    }

    fn unlabelled(&mut self, block: &Block) {
        if let Some(label) = block.labels.first() {
            self.error(&label.span, format!("`{}` takes no label", block.name));
        }
    }

    fn only(&mut self, body: &Body, attributes: &[&str], blocks: &[&str]) {
        for item in &body.items {
            let (name, span) = (item.name(), item.name_span());
            match item {
                Item::Attribute(_) if attributes.contains(&name) => {}
                Item::Block(_) if blocks.contains(&name) => {}
                _ if attributes.contains(&name) => {
                    self.error(span, format!("`{name}` is not a block"))
                }
                _ if blocks.contains(&name) => {
                    self.error(span, format!("`{name}` must be a block"))
                }
                _ => self.unknown("key", name, &[attributes, blocks].concat(), span),
            }
        }
    }

    fn unknown(&mut self, what: &str, name: &str, known: &[&str], span: &Span) {
        let shown = &name[..name.floor_char_boundary(LONGEST_LABEL)];
        let error = Diagnostic::error(format!("invalid {what} {shown:?}"))
            .help(format!("use one of: {}", known.join(", ")));
        self.0.push(error.at(span));
    }

    fn error(&mut self, span: &Span, message: impl Into<String>) {
        self.0.push(Diagnostic::error(message).at(span));
    }
}
