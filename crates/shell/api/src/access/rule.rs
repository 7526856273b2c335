//! What a route asks of its caller.

use herder_acl::{
    Access, Capability, Grant, Level, OperatorCapability, PoolCapability, VariableCapability, Who,
};
use herder_model::{AllocId, Namespace};
use herder_state::State;

use crate::error::{Error, Result};
use crate::params::ALL_NAMESPACES;

/// Of a list of capabilities, any one will do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// No token is looked at.
    Open,
    /// Open until ACLs have been bootstrapped, since servers must meet before there can be a token.
    /// From then on, `agent:write`.
    Joining,
    /// Any token, or the anonymous policy. The handler gives only what that may see.
    Token,
    Management,
    Node(Level),
    Agent(Level),
    Operator(Level),
    /// A capability that an `operator` rule names.
    Entrusted(OperatorCapability),
    /// In the query's namespace. With `*`, in some namespace, and lists keep to those.
    Namespace(&'static [Capability]),
    /// In some namespace. The body may name it, so the handler must call [`Caller::require_in`].
    ///
    /// [`Caller::require_in`]: super::Caller::require_in
    Body(&'static [Capability]),
    /// In the namespace of what the path names, whatever the query says.
    Of(Object, &'static [Capability]),
    /// `read-job`, or a task's identity.
    Services,
    /// On some variable. The handler must call [`Caller::require_variable`].
    ///
    /// [`Caller::require_variable`]: super::Caller::require_variable
    Variable(VariableCapability),
    /// On the pool in the path. If there is none, on some pool, and the handler must look.
    Pool(PoolCapability),
    All(&'static [Rule]),
    Any(&'static [Rule]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Object {
    Alloc,
    Eval,
    Deployment,
}

impl Object {
    fn namespace<'a>(self, state: &'a State, id: &str) -> Option<&'a Namespace> {
        let job = match self {
            Self::Alloc => {
                let id: AllocId = id.parse().ok()?;
                // The record of a failure outlasts its allocation.
                let recorded = || state.alloc_failures(id..=id).next().map(|row| &row.job);
                state.alloc(id).map(|alloc| &alloc.job).or_else(recorded)?
            }
            Self::Eval => &state.eval(id.parse().ok()?)?.job,
            Self::Deployment => &state.deployment(id.parse().ok()?)?.job,
        };
        Some(&job.namespace)
    }
}

/// What a request is about, as far as its address says.
#[derive(Debug)]
pub(super) struct About {
    pub namespace: String,
    /// The first of the path's parameters.
    pub name: Option<String>,
}

impl Rule {
    /// A client has no `state`. Its handlers look at their allocation's namespace themselves.
    pub(super) fn check(self, grant: &Grant, about: &About, state: Option<&State>) -> Result<()> {
        let (access, namespace) = (&grant.access, about.namespace.as_str());
        let need = |has: bool, what: std::fmt::Arguments<'_>| match has {
            true => Ok(()),
            false => Err(Error::denied(format_args!("this needs {what}"))),
        };
        match self {
            Self::Open => Ok(()),
            Self::Joining if state.is_some_and(|state| state.bootstrapped().is_none()) => Ok(()),
            Self::Joining => Self::Agent(Level::Write).check(grant, about, state),
            Self::Token => need(
                grant.who != Who::Anonymous || !grant.policies.is_empty(),
                format_args!("a token"),
            ),
            Self::Management => need(access.is_management(), format_args!("a management token")),
            Self::Node(level) => need(access.node(level), format_args!("node:{level}")),
            Self::Agent(level) => need(access.agent(level), format_args!("agent:{level}")),
            Self::Operator(level) => need(access.operator(level), format_args!("operator:{level}")),
            Self::Entrusted(wanted) => need(
                access.operator_capability(wanted),
                format_args!("a management token, or the operator's capability {wanted}"),
            ),
            Self::Namespace(any) if namespace != ALL_NAMESPACES => {
                in_namespace(access, namespace, any)
            }
            Self::Namespace(any) | Self::Body(any) => {
                let has = any.iter().any(|one| access.somewhere(*one));
                need(has, format_args!("{}", Either(any)))
            }
            Self::Of(object, any) => {
                let found = state.zip(about.name.as_ref());
                match found.and_then(|(state, id)| object.namespace(state, id)) {
                    // Which namespace that is, is not for this caller to learn.
                    Some(its) => need(
                        self.allows_in(access, its),
                        format_args!("{} in its namespace", Either(any)),
                    ),
                    None => Self::Body(any).check(grant, about, state),
                }
            }
            Self::Services if access.workload().is_some() => Ok(()),
            Self::Services => Self::Namespace(&[Capability::ReadJob]).check(grant, about, state),
            Self::Variable(wanted) => {
                need(access.some_variable(wanted), format_args!("{wanted} on the variable"))
            }
            Self::Pool(wanted) => {
                let has = match &about.name {
                    Some(name) => access.node_pool(name, wanted),
                    None => access.some_node_pool(wanted),
                };
                need(has, format_args!("{wanted} on the node pool"))
            }
            Self::All(rules) => rules.iter().try_for_each(|rule| rule.check(grant, about, state)),
            Self::Any(rules) => (rules.iter().map(|rule| rule.check(grant, about, state)))
                .reduce(|one, other| other.or(one))
                .unwrap_or_else(|| need(false, format_args!("a rule"))),
        }
    }

    /// Whether the route runs a command over a websocket, on which the token may come. A path
    /// cannot tell, since a job may be called `action`.
    pub(super) fn takes_handshake(self) -> bool {
        self.capabilities() == [Capability::AllocExec]
    }

    /// The capabilities by which the route's lists are narrowed.
    pub(super) fn capabilities(self) -> &'static [Capability] {
        match self {
            Self::Namespace(any) | Self::Body(any) | Self::Of(_, any) => any,
            Self::All(rules) | Self::Any(rules) => {
                let mut each = rules.iter().map(|rule| rule.capabilities());
                each.find(|any| !any.is_empty()).unwrap_or(&[Capability::ReadJob])
            }
            _ => &[],
        }
    }

    /// A rule that names no capability lets those see a job who may read it.
    pub(super) fn allows_in(self, access: &Access, namespace: &str) -> bool {
        match self.capabilities() {
            [] => access.namespace(namespace, Capability::ReadJob),
            any => any.iter().any(|one| access.namespace(namespace, *one)),
        }
    }
}

pub(super) fn in_namespace(access: &Access, namespace: &str, any: &[Capability]) -> Result<()> {
    if any.iter().any(|one| access.namespace(namespace, *one)) {
        return Ok(());
    }
    Err(Error::denied(format_args!("this needs {} in namespace \"{namespace:.128}\"", Either(any))))
}

struct Either<'a>(&'a [Capability]);

impl std::fmt::Display for Either<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.iter().map(ToString::to_string).collect::<Vec<_>>().join(" or "))
    }
}
