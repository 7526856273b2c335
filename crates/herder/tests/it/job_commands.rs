//! Actions, tags, starting again, and waiting for a batch job.

use serde_json::json;

use rustix::process::Signal;

use crate::harness::{Agent, Job, column, until};

#[test]
fn an_action_runs_in_its_task_and_is_changed_in_place() {
    let server = Agent::server();
    let _client = server.client();
    let job = |script: &str| {
        let action = format!(
            "action \"report\" {{\n command = \"/bin/sh\"\n args = [\"-c\", {script:?}]\n}}"
        );
        Job::service("shop", "pwd").in_task(&action).in_config("work_dir = \"/usr\"")
    };
    server.run(&job("echo $NOMAD_ALLOC_ID"));
    let [alloc] = server.allocs("shop", "running");
    assert_eq!(server.log_with(&alloc, "\n"), "/usr\n");
    assert_eq!(server.herder("job action -job shop report").ok(), format!("{alloc}\n"));
    server.herder("job action -job shop other").exits(1).says("-group work -task main report");

    server.run(&job("exit 7"));
    server.herder(&format!("job action -job shop -alloc {alloc} report")).exits(7);
}

#[test]
fn a_job_is_tagged_stopped_started_and_reverted() {
    let agent = Agent::server();
    let job = |count| Job::service("app", "true").count(count);
    agent.submit(&job(1));
    agent.herder("job tag apply -name good/1 -description works app").ok();
    (2..10).for_each(|count| agent.submit(&job(count)));
    agent.herder("job tag apply -name good/1 app").exits(1).says("version 0 has the tag");
    agent
        .herder("job history -p -diff-tag good/1 app")
        .exits(0)
        .says("works")
        .says(r#""1" => "9""#);

    agent.herder("job start app").exits(1).says("not stopped");
    agent.herder("job stop -detach app").ok();
    agent.herder("job start -detach app").ok();
    assert_eq!(agent.get("job/app/submission?version=10")["Source"], job(9).to_string());

    agent.herder("job revert -detach app bad").exits(1).says("it has: good/1");
    agent.herder("job revert -detach app good/1").ok();
    agent.submit(&Job::service("later", "true"));
    let statuses = agent.get("jobs/statuses");
    assert_eq!(column(&statuses, "ID"), ["later", "app"]);
    assert_eq!([&statuses[1]["GroupCountSum"], &statuses[1]["Stop"]], [&json!(1), &json!(false)]);
    agent.herder("job tag unset -name good/1 app").ok();
    agent.herder("job revert -detach app 0").exits(1).says("no version 0");
}

#[test]
fn the_statuses_of_chosen_jobs_come_in_one_page_and_change_only_with_them() {
    let agent = Agent::server();
    for id in ["old", "new"] {
        agent.submit(&Job::batch(id, "true").count(0));
        until(|| agent.get(&format!("job/{id}")), |job| job["Status"] == "dead");
    }
    let both = r#"{"Jobs": [{"ID": "old"}, {"ID": "new"}]}"#;
    let chosen = || agent.request("POST", "jobs/statuses?per_page=1&namespace=*", both);
    let before = chosen();
    assert_eq!(column(&before.json(), "ID"), ["new", "old"]);
    let from = format!("jobs/statuses?next_token={}", before.json()[1]["ModifyIndex"]);
    assert_eq!(column(&agent.get(&from), "ID"), ["old"]);
    assert_eq!(agent.request("POST", "jobs/statuses", "{}").status, 400);

    agent.submit(&Job::service("other", "true"));
    let rollouts = until(|| agent.get("deployments"), |all| all[0].is_object());
    assert!(rollouts[0]["CreateTime"].as_i64() >= agent.get("job/other")["SubmitTime"].as_i64());
    assert_eq!(chosen().index(), before.index());
    agent.herder("job stop -detach old").ok();
    assert!(chosen().index() > before.index());
}

#[test]
fn what_counts_a_jobs_children_changes_with_them() {
    let agent = Agent::server();
    agent.run(&Job::batch("each", "true").with("parameterized {}"));
    let indexes = || {
        let statuses = agent.request("POST", "jobs/statuses", r#"{"Jobs": [{"ID": "each"}]}"#);
        [statuses.index(), agent.request("GET", "job/each/summary", "").index()]
    };
    let before = indexes();
    agent.herder("job dispatch -detach each").ok();
    assert!(indexes().iter().zip(before).all(|(after, before)| *after > before));
}

#[test]
fn a_tag_may_be_a_number_and_outranks_a_version_in_a_diff() {
    let agent = Agent::server();
    (1..3).for_each(|count| agent.submit(&Job::service("app", "true").count(count)));
    agent.herder("job tag apply -name 5 -version 0 app").ok();
    let diffs =
        |query: &str| agent.get(&format!("job/app/versions?diffs=true&{query}"))["Diffs"].clone();
    assert_eq!(diffs("diff_tag=5&diff_version=1"), diffs("diff_version=0"));
    for method in ["PUT", "DELETE"] {
        let reply = agent.request(method, "job/app/versions/good/tag", "{}");
        assert_eq!(reply.json()["Index"], reply.index(), "{method}");
    }
}

#[test]
fn a_link_is_spelt_as_nomads_agent_and_command_each_spell_it() {
    let agent = Agent::server();
    let job = Job::service("app", "true").with("ui {\nlink { url = \"https://a\" }\n}");
    agent.submit(&job);
    assert_eq!(agent.get("job/app")["UI"]["Links"], json!([{"Label": "", "Url": "https://a"}]));
    agent.with_file("job run -output", &job).exits(0).says(r#""URL": "https://a""#);
    for line in ["job inspect app", "job history -json app"] {
        agent.herder(line).exits(0).says(r#""URL": "https://a""#);
    }
}

#[test]
fn a_task_may_offer_itself_to_the_oom_killer() {
    let agent = Agent::new();
    let job = Job::batch("meek", "cat /proc/self/oom_score_adj").in_config("oom_score_adj = 1000");
    assert_eq!(agent.with_file("job run -wait", &job).ok(), "1000\n");
}

#[test]
fn wait_shows_this_run_of_a_batch_job_and_gives_its_code() {
    let agent = Agent::new();
    let job = |script| Job::batch("etl", script).without_second_chances();
    agent.with_file("job run -wait", &job("echo broken >&2; exit 42")).exits(42).says("broken");
    assert_eq!(agent.with_file("job run -wait", &job("echo mended")).ok(), "mended\n");
    agent.with_file("job run -wait", &job("echo mended")).exits(0).says("has not changed");

    let each = Job::batch("each", "echo got $NOMAD_META_n")
        .with("parameterized {\n meta_required = [\"n\"]\n}");
    agent.with_file("job run -wait", &each).exits(1).says("launches others");
    agent.run(&each);
    assert_eq!(agent.herder("job dispatch -wait -meta n=1 each").ok(), "got 1\n");

    for (id, order, fate) in [
        ("stopped", "job stop -detach stopped", "was stopped"),
        ("purged", "job stop -detach -purge purged", "was stopped"),
        ("shrunk", "job scale -detach shrunk 0", "failed"),
    ] {
        let slow = Job::batch(id, "echo begun; exec sleep 3600");
        let mut waiting = agent.with_file("job run -wait", &slow);
        waiting.says("begun");
        agent.herder(order).ok();
        waiting.exits(1).says(fate);
    }
    agent.with_file("job run -wait", &Job::service("web", "true")).exits(1).says("batch");
    assert_eq!(agent.request("GET", "job/web", "").status, 404);
}

#[test]
fn wait_gives_each_line_once_through_restarts_of_both_agents() {
    let mut server = Agent::server();
    let mut client = server.client();
    let gate = client.sandbox.path("gate").display().to_string();
    let script = format!(
        "for n in 1 2 3; do echo line$n; until [ -e {gate}$n ]; do sleep 0.1; done; done; echo end"
    );
    let mut waiting = server.with_file("job run -wait", &Job::batch("report", &script));
    for (number, signal) in [(1, Signal::KILL), (2, Signal::TERM), (3, Signal::TERM)] {
        waiting.says(&format!("line{number}"));
        let agent = if number == 3 { &mut server } else { &mut client };
        agent.process().signal(signal);
        agent.process().wait();
        std::fs::write(format!("{gate}{number}"), "").unwrap();
        agent.launch();
    }
    assert_eq!(waiting.ok(), "line1\nline2\nline3\nend\n");
}

#[test]
fn a_job_that_is_held_back_says_so_when_it_is_planned_or_run() {
    let agent = Agent::new();
    let job = Job::batch("report", "true").with("depends_on = [\"db\"]");
    agent.with_file("job plan", &job).exits(1).says("depends on job \"db\"");
    agent.with_file("job run", &job).exits(0).says("depends on job \"db\"");
}

#[test]
fn resources_are_preserved_and_a_scaling_checks_its_index() {
    let agent = Agent::server();
    let job = |memory| Job::batch("app", "true").memory(memory);
    let group = || agent.get("job/app")["TaskGroups"][0].clone();
    agent.submit(&job(64));
    agent.with_file("job run -detach -preserve-resources", &job(32).count(2)).ok();
    assert_eq!(group()["Count"], 2);
    assert_eq!(group()["Tasks"][0]["Resources"]["MemoryMB"], 64);
    agent.submit(&job(32));
    assert_eq!(group()["Tasks"][0]["Resources"]["MemoryMB"], 32);

    let index = agent.get("job/app")["JobModifyIndex"].clone();
    let scale =
        |count: u32| agent.herder(&format!("job scale -detach -check-index {index} app {count}"));
    scale(3).ok();
    scale(4).exits(1).says("Enforcing job modify index");
    assert_eq!(group()["Count"], 3);
}

#[test]
fn inspect_gives_back_the_file_and_its_variables() {
    let agent = Agent::server();
    let file = format!("variable \"a\" {{}}\nvariable \"b\" {{}}\n{}", Job::service("app", "true"));
    agent.sandbox.write("app.hcl", &file);
    agent.sandbox.write("values.hcl", "b = \"filed\"\n");
    agent.herder("job run -detach -var a=flagged -var-file values.hcl app.hcl").ok();
    assert_eq!(agent.herder("job inspect -hcl app").exits(0).output(), file);
    let mut both = agent.herder("job inspect -hcl -with-vars app");
    assert_eq!(both.exits(0).says("a=flagged").says("b = \"filed\"").stdout(), file);

    let next = Job::service("app", "true").count(2);
    agent.submit(&next);
    assert_eq!(agent.herder("job inspect -hcl app").ok(), next.to_string());
    assert_eq!(agent.herder("job inspect -hcl -version 0 app").ok(), file);
    agent.herder("job inspect -hcl -version 7 app").exits(1).says("no file is kept for version 7");
    agent.herder("job inspect -hcl -json app").exits(1).says("cannot be used with");
    agent.herder("job inspect -with-vars app").exits(1).says("-hcl is missing");
}
