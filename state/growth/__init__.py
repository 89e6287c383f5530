"""Growth evidence: every early link, graded by how its item then grew beside its peers. See docs/discoverers.md."""
