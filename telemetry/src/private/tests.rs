use super::*;

fn hidden(bundle: bool) -> Setup {
    Setup {
        folders: Vec::new(),
        bundle: if bundle {
            Setup::from_env().bundle
        } else {
            &[]
        },
        durable: false,
    }
}

#[tokio::test]
async fn with_no_postgres_installed_the_one_from_the_build_holds_the_schema() {
    let setup = hidden(true);
    if setup.bundle.is_empty() {
        assert!(std::env::var_os("CI").is_none(), "CI must test the bundle");
        return eprintln!("skipped: this build has no Postgres of its own");
    }
    let folder = tempfile::tempdir().unwrap();
    let cluster = Cluster::join(folder.path(), &setup).unwrap();
    let mut connection = cluster.connect().await.unwrap();
    assert_eq!(connection.server_version_num(), Some(170_005));
    crate::schema::prepare(&mut connection, crate::Migrate::Always)
        .await
        .unwrap();
    let started_with = fs::read_to_string(folder.path().join("cluster/postmaster.opts")).unwrap();
    let program = Path::new(started_with.split(" \"").next().unwrap());
    assert!(program.exists());
    cluster.leave();
    assert!(!program.exists(), "the unpacked binaries were left behind");
}

#[test]
fn with_no_postgres_at_all_the_error_says_how_to_get_one() {
    let folder = tempfile::tempdir().unwrap();
    let error = Cluster::join(folder.path(), &hidden(false))
        .err()
        .unwrap()
        .to_string();
    assert!(error.contains("needs Postgres 15 or later"), "{error}");

    fs::create_dir(folder.path().join("cluster")).unwrap();
    fs::write(folder.path().join("cluster/PG_VERSION"), "99\n").unwrap();
    let error = Cluster::join(folder.path(), &Setup::from_env())
        .err()
        .unwrap()
        .to_string();
    assert!(error.contains("needs Postgres 99, which made"), "{error}");
}

#[tokio::test]
async fn a_cluster_that_cannot_start_shows_its_log() {
    let folder = tempfile::tempdir().unwrap();
    let setup = Setup {
        durable: false,
        ..Setup::from_env()
    };
    drop(Cluster::join(folder.path(), &setup).unwrap());
    fs::write(
        folder.path().join("cluster/postgresql.auto.conf"),
        "no_such_setting = 1\n",
    )
    .unwrap();
    let cluster = Cluster::join(folder.path(), &setup).unwrap();
    let error = cluster.connect().await.unwrap_err().to_string();
    assert!(error.contains("no_such_setting"), "{error}");
}
