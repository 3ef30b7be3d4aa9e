"""What each rule costs against each kind of agent."""
