//! `MATRIX`.

use crate::support::*;

#[test]
fn each_variant_has_its_values_labels_steps_and_validation() {
    let project = Project::new(
        r#"proctor_add_environment(reg ENVIRONMENT FROM=reg-<MATRIX:np>)
        proctor_add_environment(dbg ENVIRONMENT "FROM=$<IF:$<EQUAL:<MATRIX:np>,1>,one,more>")
        proctor_add_execute_test(t MATRIX mode=reg,dbg np=1,2 MATRIX_EXCLUDE mode=dbg,np=2 PRESETS <MATRIX:mode>
          ENVIRONMENT "FREE=test;MODE=<MATRIX:mode>" TIMEOUT <MATRIX:np>0 PASS_REGULAR_EXPRESSION <MATRIX:mode>
          COMMAND printenv MODE FROM FREE)
        proctor_add_step(t note AFTER COMMAND touch <OUTPUT_DIR>/<MATRIX:np>)
        proctor_add_validate_test(t COMMAND test -f <OUTPUT_DIR>/<MATRIX:np>)
        proctor_add_validate_test(all MATRIX n=1 COMMAND ls <OUTPUT_DIR:t.mode-reg.np-<MATRIX:n>> FIXTURES_REQUIRED t)"#,
    )
    .built();
    let variants = ["t.mode-reg.np-1", "t.mode-reg.np-2", "t.mode-dbg.np-1"].map(String::from);
    assert_eq!(
        project.test_names(),
        [
            &variants[..],
            &variants.clone().map(|name| name + ".validate"),
            &["all.n-1.validate".into()]
        ]
        .concat()
    );
    run(project.ctest_command(&[]).envs(["MODE", "FROM", "FREE"].map(|name| (name, "shell"))))
        .all_pass(7);
    assert_eq!(
        variants.map(|name| project.log(&name)),
        ["reg\nreg-1\nshell\n", "reg\nreg-2\nshell\n", "dbg\none\nshell\n"]
    );
    project.ctest(&["-L", "mode-dbg"]).all_pass(2);
}

#[test]
fn ranks_can_be_an_axis() {
    if mpi::Mpi::Mpich.is_there() {
        let project = mpi::Mpi::Mpich
            .project("proctor_add_execute_test(t MATRIX np=1,3 RANKS <MATRIX:np> COMMAND echo x)");
        project.mpi_ctest(&[]).all_pass(2);
        assert_eq!([project.log("t.np-1"), project.log("t.np-3")], ["x\n", "x\nx\nx\n"]);
    }
}
