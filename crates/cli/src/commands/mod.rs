//! The commands. To add one, write its file and give it a row here.

mod agent;
mod agent_info;
mod auth_method;
mod binding_rule;
mod login;
mod monitor;
mod status;
mod ui;
mod version;
mod why;

mod acl {
    pub mod policy;
    pub mod role;
    pub mod token;
}

mod alloc {
    pub mod checks;
    pub mod exec;
    pub mod fs;
    pub mod list;
    pub mod logs;
    pub mod restart;
    pub mod signal;
    pub mod status;
    pub mod stop;
}

mod config {
    pub mod validate;
}

mod deployment {
    pub mod fail;
    pub mod list;
    pub mod pause;
    pub mod promote;
    pub mod resume;
    pub mod status;
}

mod eval {
    pub mod list;
    pub mod status;
}

mod job {
    pub mod action;
    pub mod allocs;
    pub mod deployments;
    pub mod dispatch;
    pub mod eval;
    pub mod history;
    pub mod init;
    pub mod inspect;
    pub mod periodic_force;
    pub mod plan;
    pub mod promote;
    pub mod rebalance;
    pub mod restart;
    pub mod retry;
    pub mod revert;
    pub mod run;
    pub mod scale;
    pub mod scaling_events;
    pub mod start;
    pub mod status;
    pub mod stop;
    pub mod tag;
    pub mod validate;
}

mod migrate {
    pub mod check;
    pub mod copy;
}

mod namespace {
    pub mod apply;
    pub mod delete;
    pub mod inspect;
    pub mod list;
    pub mod status;
}

mod node {
    pub mod config;
    pub mod drain;
    pub mod eligibility;
    pub mod purge;
    pub mod status;

    pub mod meta {
        pub mod apply;
        pub mod read;
    }

    pub mod pool {
        pub mod apply;
        pub mod delete;
        pub mod info;
        pub mod init;
        pub mod jobs;
        pub mod list;
        pub mod nodes;
    }
}

mod operator {
    pub mod api;
    pub mod debug;
    pub mod gossip;
    pub mod metrics;
    pub mod raft;
    pub mod snapshot;

    pub mod autopilot {
        pub mod get_config;
        pub mod health;
        pub mod set_config;
    }

    pub mod keyring {
        pub mod list;
        pub mod remove;
        pub mod rotate;
    }

    pub mod scheduler {
        pub mod get_config;
        pub mod set_config;
    }
}

mod scaling {
    pub mod policy {
        pub mod info;
        pub mod list;
    }
}

mod server {
    pub mod force_leave;
    pub mod join;
    pub mod members;
}

mod service {
    pub mod delete;
    pub mod info;
    pub mod list;
}

mod sim {
    pub mod nodes;
    pub mod run;
}

mod system {
    pub mod gc;
    pub mod reconcile_summaries;
}

mod tls {
    pub mod ca;
    pub mod cert;
    mod files;
}

mod var {
    pub mod get;
    pub mod init;
    pub mod list;
    pub mod lock;
    pub mod purge;
    pub mod put;
}

mod volume {
    pub mod claim;
    pub mod create;
    pub mod delete;
    pub mod init;
    pub mod status;
}

use crate::frame::Entry;

pub const GROUPS: &[(&str, &str)] = &[
    ("acl", "Say who may do what"),
    ("acl policy", "Write and read the rules that tokens are given"),
    ("acl role", "Gather policies under one name"),
    ("acl token", "Make, inspect and delete tokens"),
    ("acl auth-method", "Let people log in with an outside provider"),
    ("acl binding-rule", "Say what those who log in get"),
    ("alloc", "Look into allocations, and restart or stop them"),
    ("config", "Check an agent's configuration"),
    ("deployment", "Follow and steer the rollouts of jobs"),
    ("eval", "See the scheduler's decisions"),
    ("job", "Run, inspect and stop jobs"),
    ("job periodic", "Launch periodic jobs by hand"),
    ("job tag", "Name the versions of a job that are to be kept"),
    ("migrate", "Move over from Nomad"),
    ("namespace", "Keep teams' jobs apart"),
    ("node", "Inspect and drain the machines that run tasks"),
    ("node meta", "Read and change a node's metadata"),
    ("node pool", "Set nodes aside for some jobs"),
    ("operator", "Run the cluster itself"),
    ("operator autopilot", "Read and change how servers are added and removed"),
    ("operator gossip", "Secure how servers meet each other"),
    ("operator gossip keyring", "Make the key that servers must know to meet"),
    ("operator raft", "List and remove the servers that keep the log"),
    ("operator root", "Manage the cluster's root keys"),
    ("operator root keyring", "List, rotate and remove the keys that encrypt variables"),
    ("operator scheduler", "Read and change the scheduler's settings"),
    ("operator snapshot", "Back up and restore the cluster's state"),
    ("scaling", "See what an autoscaler sees"),
    ("scaling policy", "Inspect scaling policies"),
    ("server", "List the servers, join them, and dismiss one"),
    ("service", "Find the services that allocations offer"),
    ("sim", "Simulate a cluster, or nodes for a real one"),
    ("system", "Tidy the servers' state"),
    ("system reconcile", "Recompute what the servers derive"),
    ("tls", "Make and read the certificates of a cluster"),
    ("tls ca", "Make and read a certificate authority"),
    ("tls cert", "Make and read certificates for servers, clients and commands"),
    ("var", "Keep secrets and settings for tasks, encrypted"),
    ("volume", "Make and delete host volumes while nodes run"),
    ("volume claim", "See and undo what keeps allocations with their sticky volumes"),
];

pub const COMMANDS: &[Entry] = &[
    Entry::client::<acl::token::Bootstrap>(&["acl bootstrap"]),
    Entry::client::<acl::policy::Apply>(&["acl policy apply"]),
    Entry::client::<acl::policy::Delete>(&["acl policy delete"]),
    Entry::client::<acl::policy::Info>(&["acl policy info"]),
    Entry::client::<acl::policy::List>(&["acl policy list"]),
    Entry::client::<acl::policy::Own>(&["acl policy self"]),
    Entry::client::<acl::role::Create>(&["acl role create"]),
    Entry::client::<acl::role::Delete>(&["acl role delete"]),
    Entry::client::<acl::role::Info>(&["acl role info"]),
    Entry::client::<acl::role::List>(&["acl role list"]),
    Entry::client::<acl::role::Update>(&["acl role update"]),
    Entry::client::<acl::token::Create>(&["acl token create"]),
    Entry::client::<acl::token::Delete>(&["acl token delete"]),
    Entry::client::<acl::token::Info>(&["acl token info"]),
    Entry::client::<acl::token::List>(&["acl token list"]),
    Entry::client::<acl::token::Own>(&["acl token self"]),
    Entry::client::<acl::token::Update>(&["acl token update"]),
    Entry::client::<auth_method::Create>(&["acl auth-method create"]),
    Entry::client::<auth_method::Delete>(&["acl auth-method delete"]),
    Entry::client::<auth_method::Info>(&["acl auth-method info"]),
    Entry::client::<auth_method::List>(&["acl auth-method list"]),
    Entry::client::<auth_method::Update>(&["acl auth-method update"]),
    Entry::client::<binding_rule::Create>(&["acl binding-rule create"]),
    Entry::client::<binding_rule::Delete>(&["acl binding-rule delete"]),
    Entry::client::<binding_rule::Info>(&["acl binding-rule info"]),
    Entry::client::<binding_rule::List>(&["acl binding-rule list"]),
    Entry::client::<binding_rule::Update>(&["acl binding-rule update"]),
    Entry::local::<agent::Agent>(&["agent"]),
    Entry::client::<agent_info::AgentInfo>(&["agent-info"]),
    Entry::client::<alloc::checks::Checks>(&["alloc checks"]),
    Entry::client::<alloc::exec::Exec>(&["alloc exec", "exec"]),
    Entry::client::<alloc::fs::Fs>(&["alloc fs", "fs"]),
    Entry::client::<alloc::list::List>(&["alloc list"]),
    Entry::client::<alloc::logs::Logs>(&["alloc logs", "logs"]),
    Entry::client::<alloc::restart::Restart>(&["alloc restart"]),
    Entry::client::<alloc::signal::Signal>(&["alloc signal"]),
    Entry::client::<alloc::status::Status>(&["alloc status", "alloc-status"]),
    Entry::client::<alloc::stop::Stop>(&["alloc stop"]),
    Entry::local::<config::validate::Validate>(&["config validate"]),
    Entry::client::<deployment::fail::Fail>(&["deployment fail"]),
    Entry::client::<deployment::list::List>(&["deployment list"]),
    Entry::client::<deployment::pause::Pause>(&["deployment pause"]),
    Entry::client::<deployment::promote::Promote>(&["deployment promote"]),
    Entry::client::<deployment::resume::Resume>(&["deployment resume"]),
    Entry::client::<deployment::status::Status>(&["deployment status"]),
    Entry::client::<eval::list::List>(&["eval list"]),
    Entry::client::<eval::status::Status>(&["eval status", "eval-status"]),
    Entry::client::<job::action::Action>(&["job action", "action"]),
    Entry::client::<job::allocs::Allocs>(&["job allocs"]),
    Entry::client::<job::deployments::Deployments>(&["job deployments"]),
    Entry::client::<job::dispatch::Dispatch>(&["job dispatch"]),
    Entry::client::<job::eval::Eval>(&["job eval"]),
    Entry::client::<job::history::History>(&["job history"]),
    Entry::local::<job::init::Init>(&["job init", "init"]),
    Entry::client::<job::inspect::Inspect>(&["job inspect", "inspect"]),
    Entry::client::<job::periodic_force::Force>(&["job periodic force"]),
    Entry::client::<job::plan::Plan>(&["job plan", "plan"]),
    Entry::client::<job::promote::Promote>(&["job promote"]),
    Entry::client::<job::rebalance::Rebalance>(&["job rebalance"]),
    Entry::client::<job::restart::Restart>(&["job restart"]),
    Entry::client::<job::retry::Retry>(&["job retry"]),
    Entry::client::<job::revert::Revert>(&["job revert"]),
    Entry::client::<job::run::Run>(&["job run", "run"]),
    Entry::client::<job::scale::Scale>(&["job scale"]),
    Entry::client::<job::scaling_events::ScalingEvents>(&["job scaling-events"]),
    Entry::client::<job::start::Start>(&["job start", "start"]),
    Entry::client::<job::status::Status>(&["job status"]),
    Entry::client::<job::stop::Stop>(&["job stop", "stop"]),
    Entry::client::<job::tag::Apply>(&["job tag apply"]),
    Entry::client::<job::tag::Unset>(&["job tag unset"]),
    Entry::client::<job::validate::Validate>(&["job validate", "validate"]),
    Entry::local::<migrate::check::Check>(&["migrate check"]),
    Entry::client::<migrate::copy::Copy>(&["migrate copy"]),
    Entry::client::<monitor::Monitor>(&["monitor"]),
    Entry::client::<login::Login>(&["login"]),
    Entry::client::<namespace::apply::Apply>(&["namespace apply"]),
    Entry::client::<namespace::delete::Delete>(&["namespace delete"]),
    Entry::client::<namespace::inspect::Inspect>(&["namespace inspect"]),
    Entry::client::<namespace::list::List>(&["namespace list"]),
    Entry::client::<namespace::status::Status>(&["namespace status"]),
    Entry::client::<node::config::Config>(&["node config"]),
    Entry::client::<node::drain::Drain>(&["node drain", "node-drain"]),
    Entry::client::<node::eligibility::Eligibility>(&["node eligibility"]),
    Entry::client::<node::meta::apply::Apply>(&["node meta apply"]),
    Entry::client::<node::meta::read::Read>(&["node meta read"]),
    Entry::client::<node::pool::apply::Apply>(&["node pool apply"]),
    Entry::client::<node::pool::delete::Delete>(&["node pool delete"]),
    Entry::client::<node::pool::info::Info>(&["node pool info"]),
    Entry::local::<node::pool::init::Init>(&["node pool init"]),
    Entry::client::<node::pool::jobs::Jobs>(&["node pool jobs"]),
    Entry::client::<node::pool::list::List>(&["node pool list"]),
    Entry::client::<node::pool::nodes::Nodes>(&["node pool nodes"]),
    Entry::client::<node::purge::Purge>(&["node purge"]),
    Entry::client::<node::status::Status>(&["node status", "node-status"]),
    Entry::client::<operator::api::Api>(&["operator api"]),
    Entry::client::<operator::autopilot::get_config::GetConfig>(&["operator autopilot get-config"]),
    Entry::client::<operator::autopilot::health::Health>(&["operator autopilot health"]),
    Entry::client::<operator::autopilot::set_config::SetConfig>(&["operator autopilot set-config"]),
    Entry::client::<operator::debug::Debug>(&["operator debug", "debug"]),
    Entry::local::<operator::gossip::Generate>(&[
        "operator gossip keyring generate",
        "operator keygen",
    ]),
    Entry::client::<operator::metrics::Metrics>(&["operator metrics"]),
    Entry::client::<operator::raft::ListPeers>(&["operator raft list-peers"]),
    Entry::client::<operator::raft::RemovePeer>(&["operator raft remove-peer"]),
    Entry::client::<operator::raft::TransferLeadership>(&["operator raft transfer-leadership"]),
    Entry::client::<operator::keyring::list::List>(&["operator root keyring list"]),
    Entry::client::<operator::keyring::remove::Remove>(&["operator root keyring remove"]),
    Entry::client::<operator::keyring::rotate::Rotate>(&["operator root keyring rotate"]),
    Entry::client::<operator::scheduler::get_config::GetConfig>(&["operator scheduler get-config"]),
    Entry::client::<operator::scheduler::set_config::SetConfig>(&["operator scheduler set-config"]),
    Entry::local::<operator::snapshot::Inspect>(&["operator snapshot inspect"]),
    Entry::client::<operator::snapshot::Restore>(&["operator snapshot restore"]),
    Entry::client::<operator::snapshot::Save>(&["operator snapshot save"]),
    Entry::client::<scaling::policy::info::Info>(&["scaling policy info"]),
    Entry::client::<scaling::policy::list::List>(&["scaling policy list"]),
    Entry::client::<server::force_leave::ForceLeave>(&["server force-leave", "server-force-leave"]),
    Entry::client::<server::join::Join>(&["server join", "server-join"]),
    Entry::client::<server::members::Members>(&["server members", "server-members"]),
    Entry::client::<service::delete::Delete>(&["service delete"]),
    Entry::client::<service::info::Info>(&["service info"]),
    Entry::client::<service::list::List>(&["service list"]),
    Entry::local::<sim::nodes::Nodes>(&["sim nodes"]),
    Entry::local::<sim::run::Run>(&["sim run"]),
    Entry::client::<status::Status>(&["status"]),
    Entry::client::<system::gc::Gc>(&["system gc"]),
    Entry::client::<system::reconcile_summaries::Summaries>(&["system reconcile summaries"]),
    Entry::local::<tls::ca::Create>(&["tls ca create"]),
    Entry::local::<tls::ca::Info>(&["tls ca info"]),
    Entry::local::<tls::cert::Create>(&["tls cert create"]),
    Entry::local::<tls::cert::Info>(&["tls cert info"]),
    Entry::client::<ui::OpenUi>(&["ui"]),
    Entry::client::<var::get::Get>(&["var get"]),
    Entry::local::<var::init::Init>(&["var init"]),
    Entry::client::<var::list::List>(&["var list"]),
    Entry::client::<var::lock::Lock>(&["var lock"]),
    Entry::client::<var::purge::Purge>(&["var purge"]),
    Entry::client::<var::put::Put>(&["var put"]),
    Entry::local::<version::Version>(&["version"]),
    Entry::client::<volume::claim::Delete>(&["volume claim delete"]),
    Entry::client::<volume::claim::List>(&["volume claim list"]),
    Entry::client::<volume::create::Create>(&["volume create"]),
    Entry::client::<volume::delete::Delete>(&["volume delete"]),
    Entry::local::<volume::init::Init>(&["volume init"]),
    Entry::client::<volume::create::Register>(&["volume register"]),
    Entry::client::<volume::status::Status>(&["volume status"]),
    Entry::client::<why::Why>(&["why"]),
];
