//! The machine's actions, as calls to the drivers and the disk.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use herder_drivers::{
    Driver, DriverKind, Exec, Folders, Launch, Logs, Mount, Names, Port, Resources,
};
use herder_lifecycle::{Action, CallId, Event, Failure, Network, Outcome, Plan, Reply};
use herder_model::job::MemoryMax;
use herder_model::{AllocId, Progress, TaskName};
use herder_protocol::Up;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::engine::Engine;
use crate::error::blocking;
use crate::provision::{self, inherit, templates};
use crate::{Error, checks, files, folders, network, secrets, stats, tokens, vault};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

/// Runs under the engine's lock, so it only makes the future. A batch alone is queued here, which
/// keeps batches in order.
pub fn begin(engine: &Arc<Engine>, id: CallId, action: Action) -> BoxFuture<'static, Outcome> {
    let engine = engine.clone();
    match action {
        Action::Save(batch) => {
            let saved = engine.store.save(batch, false);
            let outcome = async {
                saved.await.map(|()| Reply::Done).map_err(|cause| {
                    tracing::error!(cause, "cannot write the node's state; no new task can start");
                    Failure::transient(cause)
                })
            };
            outcome.boxed()
        }
        Action::MakeFolders(alloc, task, secrets_mb) => on_disk(move || {
            folders::make(&engine.alloc_dir, alloc, &task)?;
            folders::shield_secrets(&engine.alloc_dir, alloc, &task, secrets_mb)?;
            engine.open_socket(alloc, &task);
            Ok(Reply::Done)
        }),
        Action::RemoveFolders(alloc) => {
            engine.sockets.close(alloc);
            on_disk(move || folders::remove(&engine.alloc_dir, alloc).map(done))
        }
        Action::MeasureDisk => {
            on_disk(move || stats::disk_usage(&engine.alloc_dir).map(Reply::Disk))
        }
        Action::ReadStderr(alloc, task) => on_disk(move || {
            files::end_of_stderr(&engine.alloc_dir, alloc, &task).map(Reply::Stderr)
        }),
        Action::Inherit(inheritance) => async move {
            let taken = inherit::take(&engine, inheritance).await;
            taken.map(Reply::Inherited).map_err(Failure::transient)
        }
        .boxed(),
        Action::WritePayload(payload) => {
            aside(move || provision::write_payload(&engine.alloc_dir, payload).map(done))
        }
        Action::Fetch(download) => async move {
            let on_progress = reporter(&engine, id, download.alloc, download.task.clone());
            provision::fetch(&engine, *download, &on_progress).await.map(done)
        }
        .boxed(),
        Action::Sign(request) => async move {
            engine.sign(*request).await.map(Reply::Signed).map_err(Failure::transient)
        }
        .boxed(),
        Action::WriteToken(file) => {
            aside(move || tokens::write(&engine.alloc_dir, *file).map(done))
        }
        Action::Vault(call) => {
            async move { vault::call(&engine, *call).await.map_err(Failure::transient) }.boxed()
        }
        Action::ReadSecret(request) => async move {
            let read = secrets::read(&engine.client, *request).await;
            read.map(Reply::Secret).map_err(Failure::transient)
        }
        .boxed(),
        Action::Render(render) => aside(move || {
            templates::render(&engine.alloc_dir, &engine.client.templates, &render)
                .map(Reply::Rendered)
        }),
        Action::Prepare(plan) => on_driver(engine.clone(), plan.driver, async move |driver| {
            let on_progress = reporter(&engine, id, plan.run.alloc, plan.run.task.clone());
            driver.prepare(&launch(&engine, *plan), &on_progress).await.map(done)
        }),
        Action::Attach(request) => {
            let Network { alloc, mode, ports, hostname, dns, cni_args } = *request;
            let request = network::Request { alloc, mode, ports, hostname, dns, cni_args };
            async move { network::attach(&engine, request).await.map(Reply::Attached) }.boxed()
        }
        Action::Release(alloc) => async move {
            engine.sockets.close(alloc);
            let detached = network::detach(&engine, alloc).await;
            let cleared = on_disk(move || folders::release(&engine.alloc_dir, alloc).map(done));
            detached.and(cleared.await)
        }
        .boxed(),
        Action::Probe(probe) => {
            async move { Ok(Reply::Probed(checks::probe(&engine, *probe).await)) }.boxed()
        }
        Action::Script(kind, run, command) => on_driver(engine, kind, async move |driver| {
            let ((_, input), (output, mut said)) = (mpsc::channel(1), mpsc::channel(1));
            let discard = async { while said.recv().await.is_some() {} };
            let exec = driver.exec(&run, Exec { command, tty: false, input, output });
            tokio::join!(exec, discard).0.map(Reply::Ran)
        }),
        Action::Start(plan) => on_driver(engine.clone(), plan.driver, async move |driver| {
            let launch = launch(&engine, *plan);
            let running = driver.start(&launch).await?;
            tracing::info!(run = %launch.id, job = %launch.names.job.id, "started a task");
            Ok(Reply::Started(running))
        }),
        Action::Find(kind, run) => {
            on_driver(engine, kind, async move |driver| driver.find(&run).await.map(Reply::Found))
        }
        Action::Watch(kind, run) => on_driver(engine.clone(), kind, async move |driver| {
            let exit = driver.wait(&run).await?;
            tracing::info!(%run, code = exit.code, "a task has ended");
            if exit.oom_killed {
                engine.count_oom_kill(&run);
            }
            Ok(Reply::Exited(exit))
        }),
        Action::Signal(kind, run, signal) => on_driver(engine, kind, async move |driver| {
            driver.signal(&run, &signal).await.map(done)
        }),
        Action::AskToStop(kind, run, signal) => on_driver(engine, kind, async move |driver| {
            driver.ask_to_stop(&run, signal.as_deref()).await.map(done)
        }),
        Action::Kill(kind, run) => {
            on_driver(engine, kind, async move |driver| driver.kill(&run).await.map(done))
        }
        Action::Destroy(kind, run) => {
            on_driver(engine, kind, async move |driver| driver.destroy(&run).await.map(done))
        }
    }
}

const fn done((): ()) -> Reply {
    Reply::Done
}

fn on_disk(
    work: impl FnOnce() -> Result<Reply, Error> + Send + 'static,
) -> BoxFuture<'static, Outcome> {
    let logged = blocking(work).map(|result| result.inspect_err(|error| tracing::warn!("{error}")));
    logged.map(|result| result.map_err(Failure::transient)).boxed()
}

/// For work that blocks, and says itself how it failed.
fn aside(work: impl FnOnce() -> Outcome + Send + 'static) -> BoxFuture<'static, Outcome> {
    blocking(|| Ok(work())).map(|ended| ended.map_err(Failure::transient)?).boxed()
}

fn on_driver<F: Future<Output = herder_drivers::Result<Reply>> + Send>(
    engine: Arc<Engine>,
    kind: DriverKind,
    call: impl FnOnce(Arc<dyn Driver>) -> F + Send + 'static,
) -> BoxFuture<'static, Outcome> {
    let result = async move { call(engine.driver(kind)?).await };
    let failure = move |error: herder_drivers::Error| {
        tracing::warn!(driver = %kind, "{error}");
        Failure { restart_may_help: error.restart_may_help(), message: error.to_string() }
    };
    result.map(move |result| result.map_err(failure)).boxed()
}

impl Engine {
    pub fn driver(&self, kind: DriverKind) -> herder_drivers::Result<Arc<dyn Driver>> {
        let missing =
            || herder_drivers::Error::Permanent(format!("this node has no {kind} driver"));
        self.drivers.get(kind).cloned().ok_or_else(missing)
    }
}

/// Tells the machine that a download has begun, and the server now and then how far it is.
fn reporter(
    engine: &Arc<Engine>,
    id: CallId,
    alloc: AllocId,
    task: TaskName,
) -> impl Fn(Progress) + use<> {
    let (engine, last_sent) = (engine.clone(), Mutex::new(None::<Instant>));
    move |progress| {
        let mut last_sent = last_sent.lock();
        match *last_sent {
            None => engine.feed(Event::Downloading(id)),
            Some(at) if at.elapsed() < PROGRESS_INTERVAL => return,
            Some(_) => {}
        }
        *last_sent = Some(Instant::now());
        let message = Up::Progress { alloc, task: task.clone(), progress };
        engine.with_uplink(|uplink| uplink.offer(message));
    }
}

fn launch(engine: &Engine, plan: Plan) -> Launch {
    let Plan {
        run,
        job,
        job_name,
        group,
        config,
        env,
        user,
        resources,
        cores,
        ports,
        logs,
        mounts,
        network,
        ..
    } = plan;
    let ports = ports.into_iter().map(|port| Port {
        label: port.label,
        host_ip: port.address,
        host_port: port.number,
        to: port.to,
        of_task: port.task.is_some(),
    });
    let mounts = mounts.into_iter().map(|mount| Mount {
        host_path: mount.host_path.into(),
        task_path: mount.task_path.into(),
        read_only: mount.read_only,
        propagation: mount.propagation,
    });
    let mut launch = Launch {
        folders: Folders::new(&folders::of(&engine.alloc_dir, run.alloc), &run.task),
        id: run,
        names: Names { job, job_name, group, node_name: engine.info.borrow().name.clone() },
        config,
        env,
        user,
        resources: Resources {
            cpu_mhz: resources.cpu.into(),
            memory_mb: resources.memory_mb.into(),
            memory_max_mb: match resources.memory_max_mb {
                MemoryMax::UNLIMITED => Some(Resources::UNLIMITED),
                most => most.size().map(u64::from),
            },
            cores,
        },
        ports: ports.collect(),
        logs: Logs {
            disabled: logs.disabled,
            max_files: logs.max_files,
            max_file_size_mb: logs.max_file_size_mb,
        },
        mounts: mounts.collect(),
        network: None,
        resolv_conf: None,
    };
    if let Some(Network { mode, hostname, .. }) = network {
        network::isolate(engine, &mut launch, !mode.is_host(), hostname);
    }
    launch
}
