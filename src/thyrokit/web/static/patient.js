import { patientForm } from "./live.js";

patientForm();
