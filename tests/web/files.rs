//! The tree, search, uploads and changes.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use serde_json::json;
use tetherline_fixtures::Daemon;

use crate::{collect_field, start_paired_daemon};

fn run_shell(daemon: &Daemon, script: &str) {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(daemon.work_dir()).env("HOME", daemon.home());
    let output = command.output().expect("failed to run sh");
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn directories_are_listed_and_files_are_rendered_by_type() {
    let (daemon, client) = start_paired_daemon();
    daemon.write_work_file("zoo/中 文.rs", "\u{feff}fn a\r\nb\r\n");
    daemon.write_work_file("B.bin", [0, 1, 2]);
    daemon.write_work_file("a.png", "");
    daemon.write_work_file("long.txt", "字\n".repeat(200_000));
    run_shell(&daemon, "mkfifo pipe");
    let listing = client.get("/api/files?project=demo").expect_success();
    assert_eq!(collect_field(&listing["entries"], "name"), ["zoo", "a.png", "B.bin", "long.txt", "pipe"]);

    let view = |path: &str| client.get(&format!("/api/files/view?project=demo&path={path}"));
    let keyword = json!({"tag": "span", "class": "keyword", "children": ["fn"]});
    assert_eq!(view("zoo/%E4%B8%AD+%E6%96%87.rs").expect_success()["lines"], json!([[keyword, " a"], ["b"]]));
    assert_eq!(view("B.bin").expect_success(), json!({"kind": "binary", "size": 3}));
    assert_eq!(view("a.png").expect_success()["kind"], "picture");
    assert_eq!(view("long.txt").expect_success()["cut"], true);
    view("pipe").assert_error(400, "ordinary file");
    view("missing").assert_error(404, "no such file");
    view("a%00b").assert_error(400, "file name");
    client.get("/api/files?project=other").assert_error(404, "The projects are: demo");
    client
        .get(&format!("/api/files/view?session={}&path=B.bin", client.create_session().id))
        .expect_success();
}

#[test]
fn path_traversal_and_symlinks_cannot_escape_project() {
    let (daemon, client) = start_paired_daemon();
    let outside = daemon.root().join("work-sibling");
    std::fs::create_dir(&outside).unwrap();
    std::fs::write(outside.join("secret"), "hidden words").unwrap();
    symlink(&outside, daemon.work_dir().join("door")).unwrap();
    symlink(outside.join("secret"), daemon.work_dir().join("window")).unwrap();
    symlink(daemon.write_work_file("inside", "open"), daemon.work_dir().join("alias")).unwrap();

    let absolute = format!("{}/secret", outside.display());
    for path in ["../work-sibling/secret", "door/secret", "window", "door", &absolute] {
        for route in ["files", "files/view", "files/raw"] {
            client
                .get(&format!("/api/{route}?project=demo&path={path}"))
                .assert_error(403, "outside the project");
        }
    }
    let upload = |path: &str| {
        client.send_request("PUT", &format!("/api/files/raw?project=demo&overwrite=true&path={path}"), "x")
    };
    for path in ["../work-sibling/secret", "door/new", &absolute] {
        upload(path).assert_error(403, "outside the project");
    }
    upload("..").assert_error(400, "file name");
    assert_eq!(client.get("/api/search?project=demo&q=hidden").expect_success()["files"], json!([]));
    run_shell(&daemon, "git init -q");
    for path in ["window", "door", "door/secret", "../work-sibling/secret"] {
        assert!(
            !client.get(&format!("/api/changes/diff?project=demo&path={path}")).text().contains("hidden")
        );
    }
    upload("window").expect_success();
    assert_eq!(std::fs::read_to_string(outside.join("secret")).unwrap(), "hidden words");
    assert_eq!(client.get("/api/files/raw?project=demo&path=alias").text(), "open");
}

#[test]
fn upload_round_trips_and_overwrites_only_on_request() {
    let (daemon, client) = start_paired_daemon();
    let address = "/api/files/raw?project=demo&path=%E6%95%B0.sh";
    let content = [7, 0, 255].repeat(500_000);
    client.send_request("PUT", address, content.clone()).expect_success();
    client.send_request("PUT", address, "other").assert_error(409, "already there");
    let download = client.get(address);
    assert!(download.body == content);
    assert_eq!(download.header("content-disposition"), "attachment; filename*=UTF-8''%E6%95%B0.sh");

    run_shell(&daemon, "chmod 750 数.sh");
    client.send_request("PUT", &format!("{address}&overwrite=true"), "other").expect_success();
    assert_eq!(client.get(address).text(), "other");
    assert_eq!(daemon.work_dir().join("数.sh").metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert_eq!(
        collect_field(&client.get("/api/files?project=demo").expect_success()["entries"], "name"),
        ["数.sh"]
    );
}

#[test]
fn search_matches_names_and_lines_and_respects_gitignore() {
    let (daemon, client) = start_paired_daemon();
    daemon.write_work_file(".gitignore", "target/\n*.log\n");
    for path in ["target/a.txt", "b.log", ".git/c", ".github/d.yml"] {
        daemon.write_work_file(path, "first\n  a Needle here\n");
    }
    daemon.write_work_file("src/needle.rs", "");
    daemon.write_work_file("binary", "\0needle");
    let search = |query: &str| client.get(&format!("/api/search?project=demo&q={query}"));
    let files = json!([
        {"path": "src/needle.rs", "lines": []},
        {"path": ".github/d.yml", "lines": [{"number": 2, "text": "a Needle here"}]},
    ]);
    assert_eq!(search("needle").expect_success(), json!({"files": files, "cut": false}));
    search("").assert_error(400, "Search for");

    (0..150).for_each(|number| drop(daemon.write_work_file(&format!("many/{number}"), "hay")));
    let found = search("hay").expect_success();
    assert_eq!((collect_field(&found["files"], "path").len(), &found["cut"]), (100, &json!(true)));
}

#[test]
fn changes_list_staged_unstaged_and_new_project_files() {
    let (daemon, client) = start_paired_daemon();
    client.get("/api/changes?project=demo").assert_error(404, "not a git repository");
    let diff = |path: &str| client.get(&format!("/api/changes/diff?project=demo&path={path}"));
    run_shell(&daemon, "git init -q ..; echo one > a; echo one > ../beside; git add a ../beside");
    assert_eq!(diff("a").expect_success()["text"], "@@ -0,0 +1 @@\n+one\n", "before the first commit");

    run_shell(
        &daemon,
        "git -c user.name=t -c user.email=t@example.com commit -qm first
         git config diff.external 'touch ran'
         echo two > a; echo two > ../beside; echo new > '新 *'; echo dash > -x",
    );
    let changes = client.get("/api/changes?project=demo").expect_success();
    assert_eq!(collect_field(&changes["files"], "path"), ["a", "-x", "新 *"]);
    assert_eq!(changes["files"][0], json!({"path": "a", "untracked": false, "added": 1, "removed": 1}));
    assert_eq!(diff("a").expect_success()["text"], "@@ -1 +1 @@\n-one\n+two\n");
    assert_eq!(diff("%E6%96%B0+*").expect_success()["text"], "@@ -0,0 +1 @@\n+new\n");
    assert_eq!(diff("-x").expect_success()["text"], "@@ -0,0 +1 @@\n+dash\n");
    diff("../beside").assert_error(404, "no changes");
    assert!(!daemon.root().join("ran").exists());
}
