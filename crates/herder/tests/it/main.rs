//! herder as its users meet it: real agents and commands, on loopback and in temporary folders.

#![cfg(test)]

mod acl;
mod agents;
mod api;
mod catalog;
mod cluster;
mod compatibility;
mod consul;
mod consul_logins;
mod crashes;
mod first_minute;
mod formats;
mod harness;
mod identity;
mod job_commands;
mod job_types;
mod jobs;
mod leaks;
mod limits;
mod linearizable;
mod locks;
mod machines;
mod manual;
mod migrate;
mod operations;
mod privileged;
mod provision;
mod scheduling;
mod secrets;
mod services;
mod soak;
mod storage;
mod surge;
mod systemd;
mod tasks;
mod tls;
mod tools;
mod trust;
mod ui;
mod variables;
mod vault;
mod volumes;
mod watching;
mod why;
